"""Users' files to rows."""

from halflit.data.dataset import Dataset
from halflit.data.examples import Examples, Layout
from halflit.data.media import File
from halflit.data.reading import read

__all__ = ["Dataset", "Examples", "File", "Layout", "read"]
