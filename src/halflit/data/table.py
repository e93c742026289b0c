"""A table of any format to examples: which column is the label, which the id, and which are inputs."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from halflit.data.examples import Examples, Layout
from halflit.data.frames import check_table, find_column, holds_files, id_text, is_blank, named, objects, sample_of
from halflit.data.media import File, as_file
from halflit.data.media_search import find_media, first_home
from halflit.errors import InputError, first_few
from halflit.progress import Listener

FILE_NAME = re.compile(r"(?i)file|image|img|photo|picture|clip|audio|sound|fname|path")


def as_examples(
    source: Path,
    table: pd.DataFrame,
    origins: Sequence[Path],
    layout: Layout,
    listener: Listener,
    expected: Collection[str],
) -> Examples:
    """`origins` has the file of each row. Paths in cells are relative to it. Training data has nothing `expected`."""
    if not len(table):
        raise InputError(f"{source} has no rows.")
    table.columns = named(table.columns)
    check_table(table, str(source))
    label, identifier = find_column(table, layout.label or "label"), find_column(table, layout.id or "id")
    if layout.id and identifier is None:
        listener.notice(f"{source} has no column {layout.id!r}, so its ids are row numbers.")
    if identifier and table[identifier].dtype == object:
        table[identifier] = objects([id_text(cell) for cell in table[identifier]])
    if label and layout.label and not layout.no_header and _heads_itself(table[label], table.columns):
        raise InputError(f"The heading {label!r} of {source} is a label too. If it has no header, add --no-header.")

    inputs = table[chosen_columns(source, table, layout, label, listener)].copy(deep=False)
    files = _file_columns(inputs, origins, layout, listener, expected)
    for name, cells in files.items():
        inputs[name] = cells
    only_names = identifier in inputs and identifier not in files and not layout.inputs and inputs.shape[1] > 1
    no_column = f"It has no column {layout.label or 'label'!r}. Name one with --label: {first_few(table.columns, 50)}."
    no_column += " If those are cells and no header, add --no-header."
    return Examples(
        source=source,
        inputs=inputs.drop(columns=identifier) if only_names else inputs,
        labels=_labels(table[label], source) if label else np.full(len(table), None),
        ids=_cells(table[identifier].astype(str).mask(is_blank(table[identifier])), "")
        if identifier
        else np.arange(len(table)),
        why_unlabelled=f"Fill in the column {label!r} for a few rows of each class." if label else no_column,
        id_column=identifier if only_names else None,
    )


def chosen_columns(
    source: object, table: pd.DataFrame, layout: Layout, label: str | None, listener: Listener
) -> list[str]:
    others = [name for name in table.columns if name != label]
    if not layout.inputs:
        return others
    chosen = [find_column(table, name) for name in layout.inputs]
    for name, found in zip(layout.inputs, chosen, strict=True):
        if found is None:
            raise InputError(f"{source} has no column {name!r}. Its columns are: {first_few(table.columns, 50)}.")
        if found == label:
            raise InputError(f"The column {name!r} holds the labels, so it cannot be among --columns.")
    if left_out := [name for name in others if name not in (*chosen, find_column(table, layout.id or "id"))]:
        listener.notice(f"Columns left out: {first_few(left_out)}.")
    return [name for name in others if name in chosen]


def _file_columns(
    table: pd.DataFrame, origins: Sequence[Path], layout: Layout, listener: Listener, expected: Collection[str]
) -> dict[str, np.ndarray]:
    folders = {origin: Path(layout.media or origin.parent) for origin in set(origins)}
    found, root, identifier = {}, folders[origins[0]], find_column(table, layout.id or "id")
    for name, column in table.select_dtypes(exclude="float").items() if layout.media != "none" else ():
        is_id = name == identifier
        is_likely = table.shape[1] == 1 or FILE_NAME.search(name) or (is_id and (layout.media or name in expected))
        if not (named_in_full := holds_files(column)) and not (is_likely and _may_hold_stems(column)):
            # Beside other columns, ids may match a folder's names by chance.
            if is_id and not expected and (home := first_home(set(column.astype(str)), root)):
                listener.warn(f"Files in {home} are named after the ids. To learn from them, add --media {home}.")
            continue
        cells = _cells(column, None)
        cells = cells if named_in_full else objects([cell if cell is None else str(cell) for cell in cells])
        files = [
            None if cell is None else as_file(cell, f"row {row} of {origin}", folders[origin])
            for row, (cell, origin) in enumerate(zip(cells, origins, strict=True))
        ]
        if named_in_full and any(file and _is_there(file) for file in files):
            found[name] = objects(files)
        elif paths := find_media(
            [cell["path"] if isinstance(cell, dict) else cell for cell in cells], root, origins[0]
        ):
            listener.notice(f"The column {name!r} names files such as {next(filter(None, paths))}.")
            pairs = zip(paths, files, strict=True)
            found[name] = objects([File(str(path), path) if path else file for path, file in pairs])
        elif named_in_full and not expected:
            raise InputError(
                f"The column {name!r} names files that are not there, such as {next(filter(None, files)).name}. Name "
                "their folder with --media FOLDER, or add --media none to learn from the other columns."
            )
    return found


def _may_hold_stems(column: pd.Series) -> bool:
    sample = sample_of(column, 100)
    is_short = all(isinstance(cell, str | int) and len(str(cell).split()) == 1 for cell in sample)
    return is_short and 2 * sample.nunique() > len(sample)


def _heads_itself(labels: pd.Series, header: Iterable[str]) -> bool:
    """A column `spam` may hold `spam` and `ham`, but then no other heading is a number or a sentence."""
    looks_like_cells = any(re.fullmatch(r"-?\d*\.\d+|(\S+\s+){4}.*", name) for name in header)
    return looks_like_cells and bool((labels.astype(str) == labels.name).any())


def _is_there(file: File) -> bool:
    return not isinstance(file.content, Path) or os.path.isfile(file.content)  # noqa: PTH113 - it takes any name


def _labels(column: pd.Series, source: Path) -> np.ndarray:
    """Labelling tools write a list of one label, or of none."""
    cells = _cells(column, None)
    for row, cell in enumerate(cells) if column.dtype == object else ():
        if isinstance(cell, list | np.ndarray) and len(cell) < 2:
            cell = cells[row] = cell[0] if len(cell) else None
        if isinstance(cell, list | np.ndarray | dict):
            raise InputError(
                f"The column {column.name!r} of {source} holds lists or records. Each row takes one label."
            )
    return cells


def _cells(column: pd.Series, blank: str | None) -> np.ndarray:
    return np.where(is_blank(column), np.array(blank, dtype=object), column.to_numpy(object))
