"""The largest inputs that are read. docs/scale.md states them. Each is checked before the work that it bounds."""

from pathlib import Path

import pandas as pd

from halflit.errors import InputError

PIXELS = 120_000_000  # of one image
SECONDS_HEARD = 600  # the rest of a sound is not read
SAMPLES = 250_000_000  # in that time, over all channels
SAMPLE_RATE = 1_000_000
CHARACTERS = 10_000_000  # in a cell; as many bytes in a text file
COLUMNS = 25_000
FEATURES = 1_000_000  # of a vector
CLASSES = 10_000
ROWS = 100_000_000  # of a Parquet or .npz file, where a few bytes can claim any number
UNPACKED, PACKING = 1_000_000_000, 500  # a compressed file may exceed these bytes or this ratio, but not both


def require_within(limit: int, count: int, subject: str, unit: str, cure: str = "") -> None:
    """With no `cure`, the message is a clause that follows a file's name."""
    if count > limit:
        raise InputError(f"{subject} has {count:,} {unit}, and the limit is {limit:,}" + (cure and f". {cure}"))


def check_columns(count: int, source: object) -> None:
    require_within(COLUMNS, count, str(source), "columns", "Give the numbers as an array, or as one column of lists.")


def check_cells(table: pd.DataFrame, source: object) -> None:
    for name, cells in table.select_dtypes(exclude="number").items():
        if isinstance(cells.dtype, pd.StringDtype):
            lengths = cells.str.len().fillna(0)
        else:
            lengths = pd.Series([len(cell) if isinstance(cell, str) else 0 for cell in cells.to_numpy(object)])
        if len(lengths):
            place = f"Row {lengths.argmax()} of {f'the column {name!r:.60} of ' if name else ''}{source}"
            require_within(CHARACTERS, int(lengths.max()), place, "characters", "Shorten it.")


def check_rows(count: int, path: Path) -> None:
    require_within(ROWS, count, str(path), "rows", "Give a sample of them.")


def check_packing(path: Path, unpacked: int) -> None:
    limit = max(UNPACKED, PACKING * path.stat().st_size)
    cure = "If that is its real size, save it without compression, or in parts."
    require_within(limit, unpacked, str(path), "bytes once unpacked", cure)
