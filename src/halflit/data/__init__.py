"""Users' files to rows."""

from halflit.data.examples import Examples, Layout
from halflit.data.images import ImageFile
from halflit.data.reading import read

__all__ = ["Examples", "ImageFile", "Layout", "read"]
