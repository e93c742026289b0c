"""Parquet with image cells: one file, or the shards of a folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from halflit.data.examples import Examples, Layout, objects
from halflit.data.images import ImageFile
from halflit.errors import InputError, first_few
from halflit.progress import Listener


def read_parquet(source: Path, shards: list[Path], layout: Layout, listener: Listener) -> Examples:
    tables = [_read_shard(shard) for shard in shards]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The Parquet files in {source} have columns that do not match: {error}") from error

    label, identifier = _find(table, layout.label or "label"), _find(table, layout.id or "id")
    image = _image_column(source, table, layout)
    if layout.id and not identifier:
        listener.notice(f"{source} has no column {layout.id!r}, so its ids are row numbers.")
    if label and pa.types.is_nested(table[label].type):
        raise InputError(f"The column {label!r} of {source} holds lists or records. Each row takes one label.")
    if others := [name for name in table.column_names if name not in (label, identifier, image)]:
        listener.notice(f"Columns left out: {first_few(others)}.")

    places = [(shard, row) for shard, part in zip(shards, tables, strict=True) for row in range(len(part))]
    files = [_image_file(cell, *place) for cell, place in zip(table[image].to_pylist(), places, strict=True)]
    no_column = f"It has no column {layout.label or 'label'!r}. Name one with --label: {', '.join(table.column_names)}."
    return Examples(
        source=source,
        inputs=objects(files),
        labels=objects(table[label].to_pylist()) if label else np.full(len(table), None),
        ids=_ids(table[identifier]) if identifier else np.arange(len(table)),
        why_unlabelled=f"Fill in the column {label!r} for a few rows of each class." if label else no_column,
    )


def _read_shard(shard: Path) -> pa.Table:
    try:
        return pq.ParquetFile(shard).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet: {error}") from error


def _find(table: pa.Table, wanted: str) -> str | None:
    """The column of this name, or else the first that differs only in case or surrounding space."""
    if wanted in table.column_names:
        return wanted
    return next((name for name in table.column_names if name.strip().casefold() == wanted.strip().casefold()), None)


def _image_column(source: Path, table: pa.Table, layout: Layout) -> str:
    for name in layout.inputs or ():
        if not _find(table, name):
            raise InputError(f"{source} has no column {name!r}. Its columns are: {first_few(table.column_names, 30)}.")
    names = [_find(table, name) for name in layout.inputs] if layout.inputs else table.column_names
    images = [name for name in names if _holds_images(table[name].type)]
    if not images:
        raise InputError(f"{source} has no column of image cells ({{bytes, path}} or bytes) among {first_few(names)}.")
    if len(images) > 1:
        raise InputError(f"{source} has several image columns: {first_few(images)}. Choose one with --columns.")
    return str(images[0])


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return {field.name for field in kind} >= {"bytes", "path"}
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _image_file(cell: Any, shard: Path, row: int) -> ImageFile:
    if isinstance(cell, dict):
        cell = shard.parent / cell["path"] if cell["bytes"] is None and cell["path"] else cell["bytes"]
    return ImageFile(f"row {row} of {shard}", cell or b"")


def _ids(column: pa.ChunkedArray) -> np.ndarray:
    return objects(["" if cell is None else str(cell) for cell in column.to_pylist()])
