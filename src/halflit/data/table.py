"""A table of any format to examples: which column is the label, which the id, and which are inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from halflit.data.examples import Examples, Layout
from halflit.data.frames import check_table, find_column, holds_files, id_text, is_blank, named, objects, sample_of
from halflit.data.media import as_file
from halflit.errors import InputError, first_few
from halflit.progress import Listener


def as_examples(
    source: Path, table: pd.DataFrame, origins: Sequence[Path], layout: Layout, listener: Listener
) -> Examples:
    """`origins` has the file of each row. Paths in cells are relative to it."""
    if not len(table):
        raise InputError(f"{source} has no rows.")
    table.columns = named(table.columns)
    check_table(table, str(source))
    label, identifier = find_column(table, layout.label or "label"), find_column(table, layout.id or "id")
    if layout.id and identifier is None:
        listener.notice(f"{source} has no column {layout.id!r}, so its ids are row numbers.")
    if identifier and table[identifier].dtype == object:
        table[identifier] = objects([id_text(cell) for cell in table[identifier]])
    if label and any(isinstance(cell, list | np.ndarray | dict) for cell in sample_of(table[label])):
        raise InputError(f"The column {label!r} of {source} holds lists or records. Each row takes one label.")

    inputs = table[chosen_columns(source, table, layout, label, listener)].copy(deep=False)
    files = {name: _files(inputs[name], origins, listener) for name in inputs if holds_files(inputs[name])}
    files = {name: cells for name, cells in files.items() if cells is not None}
    for name, cells in files.items():
        inputs[name] = cells
    only_names = identifier in inputs and identifier not in files and not layout.inputs and inputs.shape[1] > 1
    no_column = f"It has no column {layout.label or 'label'!r}. Name one with --label: {first_few(table.columns, 50)}."
    return Examples(
        source=source,
        inputs=inputs.drop(columns=identifier) if only_names else inputs,
        labels=_cells(table[label], None) if label else np.full(len(table), None),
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


def _files(cells: pd.Series, origins: Sequence[Path], listener: Listener) -> np.ndarray | None:
    """None for a column of file names that are not there, which is a note about each row and no input."""
    folders = {origin: origin.parent for origin in set(origins)}
    files = [
        None if cell is None else as_file(cell, f"row {row} of {origin}", folders[origin])
        for row, (cell, origin) in enumerate(zip(_cells(cells, None), origins, strict=True))
    ]
    if any(file and (not isinstance(file.content, Path) or os.path.isfile(file.content)) for file in files):  # noqa: PTH113 - it takes any name
        return objects(files)
    listener.notice(
        f"The column {cells.name!r} names files that are not there, such as {next(filter(None, files)).name}."
    )
    return None


def _cells(column: pd.Series, blank: str | None) -> np.ndarray:
    return np.where(is_blank(column), np.array(blank, dtype=object), column.to_numpy(object))
