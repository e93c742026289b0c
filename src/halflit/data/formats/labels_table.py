"""A folder of files whose labels are in a table beside them."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from halflit.data.examples import Examples
from halflit.data.formats.folder import read_folder
from halflit.data.frames import objects
from halflit.data.labels import UNLABELLED
from halflit.data.media import File
from halflit.errors import InputError, first_few
from halflit.progress import Listener


def labelled_by_table(
    tables: list[Path], media: list[str], read: Callable[[Path], Examples], listener: Listener, *, is_needed: bool
) -> Examples | None:
    """None where the subfolders are the classes, or no table labels the files and none `is_needed`."""
    found, failures = {}, []
    for table in tables:
        try:
            found[table] = _labels_in(read(table).labelled())
        except InputError as error:  # it may be a table of anything else
            failures.append(error)
    if is_needed and failures and not found:
        raise failures[0]
    for table, pairs in found.items():
        homes = {(_top(name), label) for name, label in pairs}
        if len(homes) == len(dict(homes)) > 1:
            continue
        if len(found) > 1:
            raise InputError(f"{first_few(found)} each hold labels. Give one of them in place of the folder.")
        if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
            raise InputError(f"{table} gives {twice[0]} several labels, and each file takes one label.")
        if absent := (labels := dict(pairs)).keys() - set(media):
            raise InputError(f"{table} labels files that are not there: {first_few(sorted(absent))}.")
        tops = {top for top in map(_top, media) if not top or top in dict(homes) or UNLABELLED.fullmatch(top.lower())}
        listener.notice(f"The labels are those in {table}.")
        if others := set(map(_top, media)) - tops:
            listener.warn(f"Left out, as the table names no file in them: {first_few(sorted(others))}.")
        examples = read_folder(table.parent, [name for name in media if _top(name) in tops], listener)
        return replace(examples, labels=objects(list(map(labels.get, examples.ids))))
    return None


def _labels_in(table: Examples) -> set[tuple[str, Any]]:
    """Each file's path within the table's folder, and its label."""
    for column in table.columns:
        rows = zip(table.inputs[column], table.labels, strict=True)
        if named := [(file.name, label) for file, label in rows if isinstance(file, File)]:
            return {(Path(os.path.relpath(name, table.source.parent)).as_posix(), label) for name, label in named}
    raise InputError(f"{table.source} names none of the files beside it.")


def _top(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""
