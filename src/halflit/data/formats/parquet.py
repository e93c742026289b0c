"""Parquet: one file, or the shards of a folder."""

import json
from collections import deque
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import compute

from halflit.data.limits import check_columns, check_packing, check_rows
from halflit.errors import InputError

HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"
BATCH_ROWS = 16_384  # decoding a whole row group at once takes several times its size


def read_parquet(source: Path, shards: list[Path]) -> tuple[pd.DataFrame, list[Path]]:
    """The table, and the shard that each row came from. A nested record gives columns such as `user.age`."""
    tables = [_read_shard(shard, source) for shard in shards]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The Parquet files in {source} have columns that do not match: {error}") from error
    origins = [shard for shard, part in zip(shards, tables, strict=True) for _ in range(len(part))]
    unconverted, columns = deque(zip(table.column_names, table.columns, strict=True)), []
    del table, tables  # so that each column's memory is free once it is converted
    while unconverted:
        name, cells = unconverted.popleft()
        if not name.startswith("__index_level_"):  # pandas' own row numbers
            columns += _columns(name, cells)
    return pd.concat(columns, axis=1) if columns else pd.DataFrame(), origins


def _read_shard(shard: Path, source: Path) -> pa.Table:
    """A folder such as `label=cat` gives its shards a column."""
    try:
        with pq.ParquetFile(shard, pre_buffer=False, buffer_size=1 << 16) as file:
            _check_size(shard, file.metadata)
            has_lists = any(pa.types.is_nested(field.type) for field in file.schema_arrow)
            table = (
                pa.Table.from_batches(file.iter_batches(BATCH_ROWS), file.schema_arrow) if has_lists else file.read()
            )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet: {error}") from error
    table = _with_class_names(table)
    for name, equals, value in (folder.partition("=") for folder in shard.relative_to(source).parent.parts):
        if equals and name not in table.column_names:
            cell = pa.scalar(None if value == HIVE_BLANK else unquote(value), pa.string())
            table = table.append_column(name, pa.repeat(cell, len(table)))
    return table


def _with_class_names(table: pa.Table) -> pa.Table:
    """Hugging Face stores a class as its number, or as -1 where it is hidden, and the names beside the table."""
    try:
        features = json.loads((table.schema.metadata or {})[b"huggingface"])["info"]["features"]
        classes = {name: own["names"] for name, own in features.items() if isinstance(own, dict) and "names" in own}
        for name in classes.keys() & set(table.column_names):
            numbers = compute.if_else(compute.less(table[name], 0), None, table[name])
            table = table.set_column(table.column_names.index(name), name, pa.array(classes[name]).take(numbers))
    except (LookupError, ValueError, TypeError, AttributeError, pa.ArrowException):  # none, or no longer of this table
        pass
    return table


def _check_size(shard: Path, metadata: pq.FileMetaData) -> None:
    check_rows(metadata.num_rows, shard)
    check_columns(metadata.num_columns, shard)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(metadata.num_columns))
    check_packing(shard, sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks))


def _columns(name: str, cells: pa.ChunkedArray) -> list[pd.Series]:
    if pa.types.is_struct(cells.type) and not {field.name for field in cells.type} >= {"bytes", "path"}:
        fields = zip(cells.type, cells.flatten(), strict=True)
        return [column for field, part in fields for column in _columns(f"{name}.{field.name}", part)]
    if hasattr(cells.type, "value_field") and cells.num_chunks > 1:  # lists; converted whole, they would be copied
        parts = [chunk.to_pandas(integer_object_nulls=True) for chunk in cells.chunks]
        return [pd.concat(parts, ignore_index=True).rename(name)]
    return [cells.to_pandas(integer_object_nulls=True).rename(name)]  # a float cannot hold a long id
