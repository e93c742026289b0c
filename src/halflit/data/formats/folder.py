"""A folder of images, sounds or texts: one subfolder a class; loose files and `unlabelled/` are the pool."""

import os
from collections import Counter
from pathlib import Path

from halflit.data.examples import Examples
from halflit.data.frames import nameless, objects
from halflit.data.media import File, medium_by_name
from halflit.errors import InputError, first_few
from halflit.progress import Listener

CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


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


def read_folder(folder: Path, files: list[str], listener: Listener, above_classes: str = "") -> Examples:
    """The files of the most common medium. Texts beside as many images or sounds are taken for notes on those."""
    media = {name: medium_by_name(name) for name in files}
    counts = Counter(medium for medium in media.values() if medium)
    if not counts:
        raise InputError(f"{folder} holds no images, audio, .txt or Parquet files. For a table, give the file itself.")
    medium = max(counts, key=lambda medium: counts[medium] * (1 if medium == "text" else 3))
    names = [name for name in files if media[name] == medium]
    if others := [name for name in files if media[name] != medium]:
        listener.notice(f"Left out, as they are not {medium} files: {first_few(others, 5)}.")
    ids = [os.fsencode(name).decode(errors="backslashreplace") for name in names]
    return Examples(
        source=folder,
        inputs=nameless([File(f"{folder}/{shown}", folder / name) for name, shown in zip(names, ids, strict=True)]),
        labels=objects([_class_of(name.removeprefix(above_classes)) for name in ids]),
        ids=objects(ids),
        why_unlabelled="Put a few files of each class in a subfolder named after it.",
    )


def _class_of(name: str) -> str | None:
    top, slash, _ = name.partition("/")
    return top if slash else None


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in CLUTTER


def _fail(error: OSError) -> None:
    raise error
