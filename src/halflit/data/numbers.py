"""Numbers as people and spreadsheets write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from halflit.errors import InputError

NO_VALUE = ["", "na", "n/a", "nan", "null", "none", "nil", "?", "-", "--", ".", "missing", "unknown", "inf", "-inf"]
NO_VALUE += ["infinity", "-infinity", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "<na>"]

PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"  # `\d` would take digits that Arrow cannot parse
_SIGNS = "[(+\\-\u2212$€£¥₹ \xa0]{0,3}"
_BEFORE = rf"{_SIGNS}(?:(?:[A-Z]{{1,2}}\$|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?){_SIGNS})?"
CLOCK = r"^(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AaPp][Mm])?$"
DIVISORS = {"%": 100, "k": 1e-3, "K": 1e-3, "M": 1e-6, "B": 1e-9, "bn": 1e-9}
_AFTER = "(?:[eE][+-]?[0-9]+)?[ \xa0]?(?:[%$€£¥₹]|[A-Za-z°µ/]{1,4})?[)\\-]?"
_GAPS = " \xa0\u202f'\u2019"
NO_CELLS = pd.Series([], dtype=object)
MARKS = {".": ",", ",": "."}  # each decimal mark, and the mark for thousands that goes with it


def texts(cells: pd.Series) -> pd.Series:
    """Each cell as stripped text, with "" for a blank."""
    return cells.astype("string[pyarrow]").fillna("").str.strip()


def with_decimal_points(source: Path, table: pd.DataFrame, usual: str | None) -> tuple[pd.DataFrame, str | None]:
    """Rewrite numbers that are stored as text, such as `1.234,5`, with a decimal point and no groups.

    A cell such as `1,234` follows the other cells of its column, or else the other columns, or else the `usual` mark.
    The mark that the file's cells showed is returned too.
    """
    typed = {name: _typed(table[name]) for name in table.select_dtypes(exclude="number")}
    fits = {name: _fit_of(cells) for name, cells in typed.items()}
    marked = {name: fit for name, fit in fits.items() if (fit.any(axis=1) & typed[name].str.contains(r"\D")).any()}
    numeric = [name for name, fit in marked.items() if 2 * fit.any(axis=1).sum() > (typed[name] != "").sum()]
    clear = {name: _clear_mark(fit) for name, fit in marked.items()}
    of_file = {clear[name] for name in numeric} - {None}
    shown, rewritten = of_file.pop() if len(of_file) == 1 else None, table.copy(deep=False)
    for name, fit in marked.items():
        mark = clear[name] or shown or usual
        cells = typed[name]
        if not mark and name in numeric and len(unclear := cells[fit.all(axis=1) & cells.str.contains("[.,]")]):
            if "," not in unclear.iloc[0]:
                raise InputError(
                    f"In the column {name!r} of {source}, {unclear.iloc[0]} may have a decimal point or a point for "
                    "thousands. Add --decimal=. or --decimal=, to say which mark is the decimal one."
                )
            mark = ","
        plain = _with_points(cells, fit, mark or ".")
        if (changed := plain != cells).any():
            rewritten[name] = table[name].mask(changed, plain)
    return rewritten, shown


def as_numbers(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Float64 with NaN for what is missing, and the cells that are neither numbers nor missing."""
    cells = cells.dt.total_seconds() if pd.api.types.is_timedelta64_dtype(cells) else cells
    if pd.api.types.is_numeric_dtype(cells):
        return finite(cells.to_numpy(np.float64, na_value=np.nan)), NO_CELLS
    written = texts(cells)
    if written.str.contains(f"[,{_GAPS}][0-9]").any():  # text that no reader has rewritten, as in a DataFrame
        written = _with_points(written, fit := _fit_of(written), _clear_mark(fit) or ".")
    values = _plain_numbers(written)
    rest = written[np.isnan(values)]
    rest = rest[~rest.str.lower().isin(NO_VALUE)].str.normalize("NFKC")
    dressed, has_digits = np.full(len(rest), np.nan), rest.str.contains("[0-9]").to_numpy(bool)
    if has_digits.any():  # these patterns run in Python, so words are spared them
        dressed[has_digits] = np.fmin(_formatted_numbers(rest[has_digits]), _seconds(rest[has_digits]))
    values[written.index.get_indexer(rest.index)] = dressed
    return finite(values), rest[np.isnan(dressed)]


def finite(values: np.ndarray) -> np.ndarray:
    """Float64, with NaN in place of infinity."""
    return np.where(np.isfinite(values), values, np.float64("nan"))


def _plain_numbers(written: pd.Series) -> np.ndarray:
    plain = pa.array(written.where(written.str.fullmatch(PLAIN)), pa.string())
    return np.array(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _formatted_numbers(written: pd.Series) -> np.ndarray:
    """Numbers with an accountant's minus, a currency, a `%`, `k` or `M`, or one unit for the whole column."""
    parts = written.str.extract(rf"^({_BEFORE})({PLAIN}) ?([%$€£¥₹]|(?:[^\W\d]|/){{1,4}}|°.?)?([)\-]?)$").fillna("")
    before, number, unit, after = (texts(parts[place]) for place in range(4))
    if len(units := set(unit) - {""}) > 1 and not units <= DIVISORS.keys():
        number = number.mask(unit != "", "")
    signs = np.where((before + after).str.contains("[(\\-\u2212]"), -1, 1)
    return _plain_numbers(number) * signs / unit.map(DIVISORS).to_numpy(np.float64, na_value=1)


def _seconds(written: pd.Series) -> np.ndarray:
    """Times of day and durations, such as `13:05`, `1:05:00 PM` and `2 days, 3:00:00`."""
    parts = written.str.extract(CLOCK)
    days, hours, minutes, seconds = (_plain_numbers(texts(parts[place])) for place in range(4))
    half = texts(parts[4]).str.lower()
    hours = np.where(half == "", hours, hours % 12 + np.where(half == "pm", 12, 0))
    return ((np.nan_to_num(days) * 24 + hours) * 60 + minutes) * 60 + np.nan_to_num(seconds)


def _typed(cells: pd.Series) -> pd.Series:
    """The cells that are text, and "" in place of the others."""
    return texts(cells if cells.dtype != object else cells.where([isinstance(cell, str) for cell in cells]))


def _fit_of(cells: pd.Series) -> pd.DataFrame:
    """For each decimal mark, whether each cell is a number that is written with it."""
    return pd.DataFrame({mark: _written_with(mark, cells) for mark in MARKS})


def _with_points(cells: pd.Series, fit: pd.DataFrame, mark: str) -> pd.Series:
    plain = cells.str.replace(rf"(\d)[{MARKS[mark]}{_GAPS}](\d)", r"\1\2", regex=True).str.replace(",", ".")
    return plain.where(fit[mark], cells)


def _written_with(mark: str, cells: pd.Series) -> pd.Series:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{MARKS[mark]}{_GAPS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the last is Indian
    return cells.str.fullmatch(rf"{_BEFORE}(?:(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+){_AFTER}").astype(bool)


def _clear_mark(fit: pd.DataFrame) -> str | None:
    """The mark that more cells can be read with."""
    counts = fit.sum()
    return None if counts.nunique() == 1 else str(counts.idxmax())
