"""What a column holds."""

import os
import re
from collections.abc import Mapping
from numbers import Real
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd

from halflit.data.column import Column, columns_of
from halflit.data.dates import look_like_dates
from halflit.data.frames import NAMELESS, holds_files, sample_of
from halflit.data.media import File, as_file, medium_of
from halflit.data.numbers import texts

Kind = Literal["number", "category", "date", "text", "image", "audio", "vector", "id", "constant"]
UNUSED = ("id", "constant")

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|idx|unnamed: \d+)$|^(row.?)?(key|index)$|^column 1$)|[a-z]I[dD]$")
SERIAL_NAME = re.compile(r"(?i)[\W_](number|no|nr|key)\.?$")  # ids only where no two are equal
POSTAL_NAME = re.compile(r"(?i)zip|post.?code|postal|plz")
TEXT_PATH = re.compile(r"(?!\w+://)\S*[/\\]\S*\.txt")
FEWEST_IDS = 10  # fewer cells than this may all differ by chance
MOST_CATEGORIES = 50  # among cells of several words


def kind_of(column: Column, *, alone: bool = False, keep_ids: bool = False) -> Kind:
    """A column that is `alone` in its table is never taken for ids, and its words are text."""
    cells = column.cells
    if column.is_blank.all():
        return "constant"
    if pd.api.types.is_bool_dtype(cells):
        return "category" if cells.nunique(dropna=False) > 1 else "constant"
    if column.is_numeric:
        return _kind_of_numbers(column, alone or keep_ids)
    if _names_files(sample := column.sample, alone):
        return medium_of(as_files(sample.iloc[:20]))
    if all(_is_vector(cell) for cell in sample):
        return "vector" if any(map(len, sample)) else "constant"
    if pd.api.types.is_datetime64_any_dtype(cells) or (cells.name != NAMELESS and look_like_dates(sample)):
        return "date" if cells.nunique() > 1 else "constant"
    if cells.name != NAMELESS and not isinstance(cells.dtype, pd.CategoricalDtype):
        numbers, others = column.sampled_numbers
        if len(others) <= max(np.isfinite(numbers).sum() // 20, np.isfinite(numbers).sum() >= 4):
            found = _kind_of_numbers(column, alone or keep_ids)
            return "category" if found == "number" and _are_codes(texts(sample), column.name) else found
    kind = "text" if alone else _kind_of_words(column, texts(sample))
    return "text" if kind == "id" and keep_ids else kind


def kinds_of(columns: Mapping[str, Column], *, keep_ids: bool = False) -> dict[str, Kind]:
    """Row numbers or constants beside a table's one real column make no difference to it."""
    kinds = {name: kind_of(column, alone=len(columns) == 1, keep_ids=keep_ids) for name, column in columns.items()}
    real = [name for name, kind in kinds.items() if kind not in UNUSED] or [
        name
        for name, kind in kinds.items()
        if kind == "id" and not ID_NAME.search(name) and kind_of(columns[name], alone=True) == "text"
    ]
    return kinds | {real[0]: kind_of(columns[real[0]], alone=True)} if len(real) == 1 < len(columns) else kinds


def kinds_in(frame: pd.DataFrame) -> dict[str, Kind]:
    return kinds_of(columns_of(frame))


def as_files(cells: pd.Series) -> list[File]:
    return [as_file(cell, f"row {row}") for row, cell in cells.items()]


def text_cells(cells: pd.Series) -> list[Any]:
    """The cells as they are, or as `File`s where they name text files."""
    sample = sample_of(cells, 20)
    paths = all(isinstance(cell, str) and TEXT_PATH.fullmatch(cell) for cell in sample)  # even if none is there
    return as_files(cells) if len(sample) and (paths or _names_files(sample, alone=False)) else cells.tolist()


def _names_files(sample: pd.Series, alone: bool) -> bool:
    if not all(isinstance(cell, str) for cell in sample):
        return holds_files(sample)
    # A list of paths counts even where they are wrong, so that the error names them.
    there = fmean(map(os.path.isfile, sample.iloc[:20]))  # unlike Path.is_file, it takes any text
    return (alone and there > 0.5) or (holds_files(sample) and (alone or there > 0))


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(re.fullmatch(r"\s*\[[-+\d.eE,\s]*\d[-+\d.eE,\s]*\]\s*", cell))
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.ndim > 0 and cell.dtype.kind in "biuf"
    is_list = isinstance(cell, list | tuple | np.ndarray)
    return is_list and all(issubclass(kind, Real | np.bool_ | None) for kind in set(map(type, cell)))


def _are_codes(sample: pd.Series, name: str) -> bool:
    """Digits that keep a leading zero, as zip codes do. Shorter ones may be months or times, so they need the name."""
    digits = sample[sample.str.fullmatch(r"\d+")]
    if len(digits) < 0.9 * len(sample) or not digits.str.match(r"0\d").any():
        return False
    return bool(POSTAL_NAME.search(name)) or digits.str.len().min() == digits.str.len().max() >= 5


def _kind_of_numbers(column: Column, keep_ids: bool) -> Kind:
    numbers = column.numbers[0]
    present = numbers[~np.isnan(numbers)]
    if not len(present) or present.min() == present.max():
        return "category" if len(present) and column.is_blank.any() else "constant"  # a 1 or nothing is a tick
    if keep_ids or len(present) < FEWEST_IDS or (present != np.floor(present)).any():
        return "number"
    distinct = len(pd.unique(present))
    counts_up = np.mean(np.diff(present) == 1) > 0.95 and distinct >= len(present) / 4  # it may start again in a pool
    packed = np.ptp(present) < (10 if (np.diff(present) > 0).all() else 2) * len(present)  # a filter leaves gaps
    long_codes = present.min() >= 1e10 and len(str(int(present.min()))) == len(str(int(present.max())))
    if counts_up or (distinct == len(present) and (packed or long_codes or SERIAL_NAME.search(column.name))):
        return "id"
    if ID_NAME.search(column.name):  # ids that repeat, as of shops, are codes with no order
        return "id" if distinct > 0.5 * len(present) else "category"
    return "number"


def _kind_of_words(column: Column, sample: pd.Series) -> Kind:
    cells, blank = column.cells, column.is_blank
    distinct, present = texts(cells[~blank]).nunique(), (~blank).sum()
    if distinct == 1 and not blank.any():
        return "constant"
    unspaced = sample.str.count("[\u0e00-\u0eff\u1000-\u17ff\u3040-\u9fff]")  # scripts without spaces between words
    words = (sample.str.count(r"\s+") + 1 + unspaced / 2).mean()
    if distinct > 0.9 * present and present >= FEWEST_IDS:
        return "id" if ID_NAME.search(column.name) or (words < 1.2 and not _share_words(sample)) else "text"
    return "text" if words >= 6 or (words >= 3 and distinct > min(MOST_CATEGORIES, present / 2)) else "category"


def _share_words(sample: pd.Series) -> bool:
    """Whether most cells hold one of several words that repeat, as `FUELSTOP*1234` does. An id has one or none."""
    counts = sample.str.extract(r"([^\W\d_]{4,})")[0].value_counts()
    repeated = counts[counts > 1]
    return len(repeated) > 1 and 2 * repeated.sum() > len(sample) and not holds_files(sample)
