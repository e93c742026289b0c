"""Finding the files that a table names, where they lie in another folder or their names lack the extension."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from halflit.data.media import medium_by_name
from halflit.errors import InputError

DEPTH, MOST_ENTRIES = 3, 2_000_000  # a table may lie in a home folder


def find_media(names: Sequence[str | None], root: Path, table: Path) -> list[Path | None] | None:
    """The file under `root` for each name, or None if most are not there."""
    index = defaultdict(list)
    for path in filter(medium_by_name, islice(_entries(root), MOST_ENTRIES)):
        name = path.rpartition("/")[2]
        index[name].append(path)
        if medium_by_name(name) != "text":  # a text beside an image is a note on it
            index[name.rpartition(".")[0]].append(path)
    typed = [PurePosixPath((name or "").strip().replace("\\", "/")) for name in names]
    found = [index.get(name.name, []) for name in typed]
    if 2 * sum(map(bool, found)) <= sum(map(bool, names)):
        return None
    votes = Counter(path.rpartition("/")[0] for paths in found for path in paths)

    def merit(path: str, name: PurePosixPath) -> tuple[bool, bool, int]:
        folder = path.rpartition("/")[0]
        return (
            f"/{folder}".endswith(f"/{name.parent}"),
            table.name.partition(".")[0] in folder.split("/"),
            votes[folder],
        )

    for wanted, paths in zip(typed, found, strict=True):
        paths.sort(key=lambda path: merit(path, wanted), reverse=True)
        if len(paths) > 1 and merit(paths[0], wanted) == merit(paths[1], wanted):
            raise InputError(f"{wanted} in {table} may be {paths[0]} or {paths[1]}. Name its folder with --media.")
    return [root / paths[0] if paths else None for paths in found]


def _entries(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root, followlinks=True):
        parts = Path(parent).relative_to(root).parts
        folders[:] = sorted(name for name in folders if name[0] not in "._" and len(parts) < DEPTH)
        yield from ("/".join([*parts, name]) for name in names if not name.startswith("."))
