"""Finding the files that a table names, where they lie in another folder or their names lack the extension."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from halflit.data.media import medium_by_name
from halflit.errors import InputError

DEPTH, MOST_ENTRIES = 3, 2_000_000  # a table may lie in a home folder
GLANCE = 200


def find_media(names: Sequence[str | None], root: Path, table: Path) -> list[Path | None] | None:
    """The file under `root` for each name, or None if most are not there."""
    index = defaultdict(list)
    for path in filter(medium_by_name, islice(_entries(root), MOST_ENTRIES)):
        name = path.rpartition("/")[2]
        index[name].append(path)
        if medium_by_name(name) != "text":  # a text beside an image is a note on it
            index[name.rpartition(".")[0]].append(path)
    typed = [PurePosixPath((name or "").strip().replace("\\", "/")) for name in names]
    # Label Studio puts a hash before the name of an upload.
    found = [index.get(name.name) or index.get(re.sub("^[0-9a-f]{8}-", "", name.name), []) for name in typed]
    if 2 * sum(map(bool, found)) <= sum(map(bool, names)):
        return None
    votes = Counter(path.rpartition("/")[0] for paths in found for path in paths)

    def merit(path: str, name: PurePosixPath) -> tuple[bool, bool, int]:
        folder = path.rpartition("/")[0]
        return (
            f"/{folder}".endswith(f"/{name.parent}"),
            table.name.partition(".")[0] in re.split(r"[\W_]", folder),
            votes[folder],
        )

    for wanted, paths in zip(typed, found, strict=True):
        paths.sort(key=lambda path: merit(path, wanted), reverse=True)
        if len(paths) > 1 and merit(paths[0], wanted) == merit(paths[1], wanted):
            raise InputError(f"{wanted} in {table} may be {paths[0]} or {paths[1]}. Name its folder with --media.")
    return [root / paths[0] if paths else None for paths in found]


def first_home(names: Collection[str], root: Path) -> Path | None:
    """A folder with a file of one of these names, from a glance at the first files of each."""
    seen = filter(medium_by_name, islice(_entries(root, GLANCE), GLANCE**2))
    return next(((root / path).parent for path in seen if PurePosixPath(path).stem in names), None)


def _entries(folder: Path, most: int | None = None, depth: int = DEPTH) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (entry for entry in islice(entries, most) if not entry.name.startswith((".", "__"))):
            if not entry.is_dir():
                yield entry.name
            elif depth:
                yield from (f"{entry.name}/{path}" for path in _entries(Path(entry), most, depth - 1))
