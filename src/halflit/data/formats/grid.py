"""The table inside a sheet of cells, which may have a title above it, and empty rows and columns."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halflit.data.dates import look_like_dates
from halflit.data.frames import is_blank, name_key, named
from halflit.data.numbers import NO_VALUE, as_numbers, texts
from halflit.errors import InputError, first_few
from halflit.progress import Listener

HEAD_ROWS, ENDS = 30, 500  # a header is known by this many cells at each end
TOTALS = {"total", "totals", "grand total", "sum"}


def find_header(path: Path, head: Sequence[Sequence[Any]], expected: Collection[str], listener: Listener) -> int:
    """The first row that names most of the `expected` columns, or else the first that is about as full as any."""
    rows = [[name_key(cell) for cell in (*row[:ENDS], *row[ENDS:][-ENDS:]) if name_key(cell)] for row in head]
    if not any(rows):
        raise InputError(f"{path} has no rows.")
    wanted, width = set(map(name_key, expected)), max(map(len, rows))
    full = [len(row) >= min(width, max(2, 0.7 * width)) for row in rows]
    # Below two full rows the data has begun, and a cell there that reads `label` is no header.
    begun = [number for number in range(len(rows)) if full[number]][2 if width <= 2 else 1 :]
    candidates = list(range(begun[0] if begun and width > 1 else len(rows)))
    # An empty row may end a block of notes, though.
    candidates += [number for number in range(1, len(rows)) if not rows[number - 1] and wanted & {*rows[number]}]
    header = max(candidates, key=lambda number: (len(wanted.intersection(rows[number])), full[number]))
    if above := [" ".join(map(str, row)).strip() for row, cells in zip(head, rows[:header], strict=False) if cells]:
        listener.notice(f"Left out, as it is above the header of {path.name}: {first_few(map(repr, above), 3):.200}.")
    return header


def numbered(path: Path, body: pd.DataFrame, listener: Listener) -> pd.DataFrame:
    """A table with no header. Its columns are named 1, 2, 3 and so on, the empty ones too."""
    return below_header(path, range(1, body.shape[1] + 1), body, listener)


def below_header(path: Path, header: Sequence[Any], body: pd.DataFrame, listener: Listener) -> pd.DataFrame:
    filled, names = body.notna().to_numpy(copy=True), np.array([str(cell).strip() for cell in header], object)
    for place in np.flatnonzero(body.dtypes != np.float64):
        filled[:, place] = ~is_blank(body.iloc[:, place])
    used = filled.any(0) | (names != "")
    table = body.loc[filled.any(1), used].set_axis(named(names[used]), axis=1)
    if len(table) > 3 and table.shape[1] > 2:
        if _ends_in_totals(table):
            listener.notice(f"Left out, as it holds totals: the last row of {path.name}.")
            table = table.iloc[:-1]
        if _holds_units(table.iloc[0], table.iloc[1:HEAD_ROWS]):
            listener.notice(f"Left out, as it holds units: the row below the header of {path.name}.")
            table = table.iloc[1:]
    return table.reset_index(drop=True)


def _ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row begins with a word such as `Total` that no row above has, and holds no other word."""
    row = texts(table.iloc[-1]).reset_index(drop=True)
    (place, first), *others = row[row != ""].items()
    if name_key(first) not in TOTALS or any(cell[0].isalpha() for _, cell in others):
        return False
    return not (texts(table.iloc[:-1, place]) == first).any()


def _holds_units(row: pd.Series, below: pd.DataFrame) -> bool:
    """Whether its only cells are dashes, or words that stand above numbers or dates."""
    written = texts(row).reset_index(drop=True)
    has_dash, written = (written == "-").any(), written[~written.str.lower().isin(NO_VALUE)]
    is_words = (has_dash or len(written) > 0) and not written.str.match(r"\W*\d").any()
    return is_words and all(_holds_measures(below.iloc[:, place]) for place in written.index)


def _holds_measures(cells: pd.Series) -> bool:
    return pd.notna(as_numbers(cells)[0]).mean() > 0.8 or look_like_dates(cells)
