"""Dates as people and spreadsheets write them."""

import warnings

import numpy as np
import pandas as pd

from halflit.data.numbers import NO_VALUE, texts
from halflit.errors import InputError

YEAR_LAST = r"^(\d\d?)([./-])(\d\d?)[./-](?:\d\d){1,2}(?:$|[ T,])"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = [
    r"\d{4}[./-]\d\d?[./-]\d\d?",
    r"\d\d?[./-]\d\d?[./-]\d{4}|\d\d?[/-]\d\d?[/-]\d\d|\d\d\.\d\d\.\d\d",
    rf"\d\d?(?:st|nd|rd|th|\.)?[ -]{_MONTH},?[ -]\d{{2,4}}",
    rf"{_MONTH} \d\d?(?:st|nd|rd|th)?,? (?:\d\d:\d\d:\d\d (?:\S+ )?)?\d{{4}}",
    rf"(?:19|20)\d\d-(?:0[1-9]|1[0-2])|{_MONTH}[ -]\d{{4}}|\d\d?{_MONTH}\d{{4}}",
]
DATE = rf"(?:[a-z]{{3,9}},? )?(?:{'|'.join(_DAYS)})(?:,?[ t]\d\d?:\d\d.{{0,22}})?"


def look_like_dates(cells: pd.Series) -> bool:
    written = _respelt(cells).str.lower()
    written = written[~written.isin(NO_VALUE)]
    return len(written) > 0 and written.str.fullmatch(DATE).astype(bool).mean() > 0.9


def puts_day_first(cells: pd.Series, known: bool | None = None) -> bool | None:
    """How to read 01/02/2024: as the other cells show, or else as is `known`. None where no cell is of that form."""
    parts = pd.Series(_respelt(cells).unique()).str.extract(YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if day_first != month_first:
        return day_first
    if (first == second).all():
        return known
    if not day_first and (known is not None or (parts[1] == ".").all()):
        return True if known is None else known
    raise InputError(
        f"The dates in the column {cells.name!r} do not show whether the day or the month comes first. "
        "Write them as 2024-12-31, or leave the column out with --columns."
    )


def as_dates(cells: pd.Series, day_first: bool | None) -> tuple[pd.DatetimeIndex, pd.Series]:
    """Times in UTC with NaT for what is missing, and the cells that are neither dates nor missing."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return pd.DatetimeIndex(pd.to_datetime(cells, utc=True)), cells[:0]
    day_first = puts_day_first(cells, day_first)
    rows, distinct = pd.factorize(_respelt(cells))
    written = pd.Series(distinct)
    is_date, year_last = written.str.lower().str.fullmatch(DATE), written.str.extract(YEAR_LAST)[0].notna()
    with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
        parts = [
            pd.to_datetime(part, format="mixed", dayfirst=bool(last and day_first), utc=True, errors="coerce")
            for last, part in written.where(is_date).groupby(year_last)
        ]
    times = pd.DatetimeIndex(pd.concat([part.dt.as_unit("s") for part in parts]).sort_index())
    failed = np.asarray(times.isna() & ~written.str.lower().isin(NO_VALUE))
    return times[rows], cells[failed[rows]]


def _respelt(cells: pd.Series) -> pd.Series:
    """`2024年12月31日` as `2024-12-31`, and `31. 12. 2024` without its spaces."""
    written = texts(cells).str.replace(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3", regex=True)
    return written.str.replace(r"^(\d+)\. (\d\d?)\. (\d+)", r"\1.\2.\3", regex=True)
