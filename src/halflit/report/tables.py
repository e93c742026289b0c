"""Tables on disk, as CSV, Parquet or JSON Lines."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from halflit.data.formats.delimited import FORMULA
from halflit.data.numbers import PLAIN
from halflit.errors import InputError
from halflit.support.files import replacing, require_writable


def check_destination(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Even halflit's own table may hold a person's corrections by now."""
    if path.suffix.lower() not in (".csv", ".parquet", ".jsonl") or path.is_dir():
        raise InputError(f"--out must name a .csv, .parquet or .jsonl file, not {path}.")
    if path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"--out would replace the data, {path}. Choose another file.")
    require_writable(path.parent)
    if not overwrite and path.exists() and path.stat().st_size:
        raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")


def has_columns(path: Path, columns: list[str]) -> bool:
    """Whether the file is a table of just these columns, probabilities aside."""
    try:
        match path.suffix.lower():
            case ".parquet":
                found = pq.read_schema(path).names
            case ".jsonl":
                found = pd.read_json(path, lines=True, nrows=1).columns
            case _:
                found = pd.read_csv(path, nrows=0).columns
    except (OSError, ValueError):
        return False
    return [name for name in found if not str(name).startswith("p_")] == columns


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as scratch:
        match path.suffix.lower():
            case ".parquet":
                table.to_parquet(scratch, index=False)
            case ".jsonl":
                table.to_json(scratch, orient="records", lines=True, force_ascii=False)
            case _:
                text = {name: _as_text(table[name]) for name in table.select_dtypes(exclude="number")}
                table.assign(**text).to_csv(scratch, index=False, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula. halflit's reader removes it."""
    text = cells.astype("string[pyarrow]")
    is_formula = text.str.match(f"'*{FORMULA}") & ~text.str.fullmatch(PLAIN)
    return text.mask(is_formula.fillna(False), "'" + text)
