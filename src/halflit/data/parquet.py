"""Parquet: one file, or the shards of a folder."""

from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from halflit.errors import InputError

HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(source: Path, shards: list[Path]) -> tuple[pd.DataFrame, list[Path]]:
    """The table, and the shard that each row came from. A nested record gives columns such as `user.age`."""
    tables = [_read_shard(shard, source) for shard in shards]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The Parquet files in {source} have columns that do not match: {error}") from error
    columns = [
        column
        for name, cells in zip(table.column_names, table.columns, strict=True)
        for column in _columns(name, cells)
        if not name.startswith("__index_level_")  # pandas' own row numbers
    ]
    origins = [shard for shard, part in zip(shards, tables, strict=True) for _ in range(len(part))]
    return pd.concat(columns, axis=1) if columns else pd.DataFrame(), origins


def _read_shard(shard: Path, source: Path) -> pa.Table:
    """A folder such as `label=cat` gives its shards a column."""
    try:
        table = pq.ParquetFile(shard).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{shard} cannot be read as Parquet: {error}") from error
    for name, equals, value in (folder.partition("=") for folder in shard.relative_to(source).parent.parts):
        if equals and name not in table.column_names:
            cell = pa.scalar(None if value == HIVE_BLANK else unquote(value), pa.string())
            table = table.append_column(name, pa.repeat(cell, len(table)))
    return table


def _columns(name: str, cells: pa.ChunkedArray) -> list[pd.Series]:
    if pa.types.is_struct(cells.type) and not {field.name for field in cells.type} >= {"bytes", "path"}:
        fields = zip(cells.type, cells.flatten(), strict=True)
        return [column for field, part in fields for column in _columns(f"{name}.{field.name}", part)]
    return [cells.to_pandas(integer_object_nulls=True).rename(name)]  # a float cannot hold a long id
