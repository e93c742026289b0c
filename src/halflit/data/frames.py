"""Rows of mixed cells, as a DataFrame."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from halflit.data.limits import check_cells, check_columns
from halflit.data.media import File, as_pixels, is_picture, medium_by_name
from halflit.errors import InputError, first_few

NAMELESS = ""  # the one column of a list or a folder
SAMPLE = 1000


def objects(items: list[Any]) -> np.ndarray:
    """A 1-D array that holds each item as it is."""
    return np.fromiter(items, dtype=object, count=len(items))


def nameless(items: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({NAMELESS: pd.Series(objects(items), dtype=object)})


def detached(X: Any) -> Any:
    """A tensor as an array, though it be on a device or need gradients. Anything else stays as it is."""
    if isinstance(X, list | tuple) and len(X) and hasattr(X[0], "detach"):
        return list(map(detached, X))
    if hasattr(X, "detach"):
        return (X.float() if X.is_floating_point() and X.element_size() < 4 else X).detach().cpu().numpy()
    return X


def is_image_array(X: Any) -> bool:
    return len(getattr(X, "shape", ())) > 2


def as_frame(X: Any, *, images_too: bool = False) -> pd.DataFrame | None:
    """An estimator's X as a table, or None where it is an array of numbers."""
    if is_image_array(X) and images_too:
        return nameless(list(as_pixels(np.asarray(X))))
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, pd.DataFrame):
        frame = X.set_axis(list(map(str, X.columns)), axis=1).reset_index(drop=True)
        check_table(frame, "X")
        return frame
    if isinstance(X, str | bytes | os.PathLike | Image.Image):
        raise InputError(f"X must hold many rows. Give a list, such as [{X!r:.40}].")
    is_numeric = len(getattr(X, "shape", ())) > 1 and getattr(X.dtype, "kind", "f") not in "OU"
    if is_numeric or not hasattr(X, "__iter__"):
        return None
    rows = list(X)
    present = [row for row in rows[:: len(rows) // SAMPLE + 1] if row is not None]
    if any(
        isinstance(row, str | bytes | dict | os.PathLike | File | Image.Image) or is_picture(row) for row in present
    ):
        check_cells(frame := nameless(rows), "X")
        return frame
    if any(isinstance(cell, str) for row in present if np.ndim(row) for cell in row):
        return as_frame(pd.DataFrame(list(map(list, rows))))
    return None


def named(header: Iterable[str]) -> list[str]:
    """A file's blank headings, such as that of pandas' row numbers, as `column 1`."""
    return [name or f"column {number}" for number, name in enumerate(header, 1)]


def id_text(cell: Any) -> Any:
    """An id in bytes, such as a binary UUID, is text and no file."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def name_key(name: Any) -> str:
    """Equal for two spellings of one column's name."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def find_column(frame: pd.DataFrame, wanted: str) -> str | None:
    """The column of this name, or else the first that differs only in case or spacing."""
    if wanted in frame.columns:
        return wanted
    key = name_key(wanted)
    return next((name for name in frame.columns if name_key(name) == key), None)


def check_table(frame: pd.DataFrame, source: str) -> None:
    check_columns(frame.shape[1], source)
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"{source} has more than one column named {first_few(map(repr, twice))}. Rename them.")
    check_cells(frame, source)


def is_blank(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.StringDtype):
        return (cells.fillna("").str.strip() == "").astype(bool)
    if pd.api.types.is_numeric_dtype(cells):
        return cells.isna()
    return cells.isna() | np.array(
        [isinstance(cell, str) and not cell.strip() for cell in cells.to_numpy(object)], bool
    )


def sample_of(cells: pd.Series, size: int = SAMPLE, blank: np.ndarray | None = None) -> pd.Series:
    """Cells that are not blank. The draw is random, since rows may come in a pattern."""
    present = np.flatnonzero(~(is_blank(cells) if blank is None else blank))
    return cells.iloc[present if len(present) <= size else present[_draw(len(present), size)]]


@lru_cache
def _draw(among: int, size: int) -> np.ndarray:
    """It shuffles all of `among`, which is too slow to repeat for each column of a long table."""
    return np.random.RandomState(0).choice(among, size, replace=False).copy()


def holds_files(cells: pd.Series) -> bool:
    """Whether most cells are images, bytes, or paths of images, sounds or texts."""

    def is_file(cell: Any) -> bool:
        if isinstance(cell, str):
            return bool(medium_by_name(cell)) and "://" not in cell
        if isinstance(cell, dict):
            return not cell.keys().isdisjoint({"bytes", "path"})
        return isinstance(cell, bytes | os.PathLike | File | Image.Image) or is_picture(cell)

    sample = [] if pd.api.types.is_numeric_dtype(cells) else sample_of(cells, 100)
    return 2 * sum(map(is_file, sample)) > len(sample)
