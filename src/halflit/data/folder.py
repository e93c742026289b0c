"""A folder of images: one subfolder a class; loose files and `unlabelled/` are the pool."""

import os
from pathlib import Path

from halflit.data.examples import Examples, objects
from halflit.data.images import ImageFile
from halflit.errors import InputError, first_few
from halflit.progress import Listener

POOL_FOLDERS = {"unlabelled", "unlabeled"}
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
# HEIC cannot be decoded, but a person who has it should be told of each file.
IMAGE_SUFFIXES = set(".png .jpg .jpeg .jfif .webp .bmp .gif .tif .tiff .pgm .ppm .pbm .avif .heic .heif".split())  # noqa: SIM905


def list_files(folder: Path) -> list[str]:
    """Relative paths in sorted order, without hidden files and the clutter of file managers."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}
        folders[:] = [name for name in folders if _visible(name) and (here / name).resolve() not in above]
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        found += [prefix + name for name in names if _visible(name)]
    return sorted(found)


def is_image(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def read_folder(folder: Path, files: list[str], listener: Listener) -> Examples:
    names = [name for name in files if is_image(name)]
    if not names:
        raise InputError(f"{folder} holds no images and no Parquet files.")
    if others := [name for name in files if not is_image(name)]:
        listener.notice(f"Left out, as they are not images: {first_few(others, 5)}.")
    ids = [os.fsencode(name).decode(errors="backslashreplace") for name in names]
    return Examples(
        source=folder,
        inputs=objects([ImageFile(f"{folder}/{shown}", folder / name) for name, shown in zip(names, ids, strict=True)]),
        labels=objects([_class_of(name) for name in ids]),
        ids=objects(ids),
        why_unlabelled="Put a few images of each class in a subfolder named after it.",
    )


def _class_of(name: str) -> str | None:
    top, slash, _ = name.partition("/")
    return top if slash and top.strip().lower() not in POOL_FOLDERS else None


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in CLUTTER


def _fail(error: OSError) -> None:
    raise error
