"""Columns of a training table that give the label away."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from halflit.data.column import Column
from halflit.data.frames import holds_files, name_key
from halflit.data.labels import class_key
from halflit.data.numbers import texts
from halflit.errors import first_few
from halflit.progress import SILENT, Listener

FEWEST_UNLABELLED = 10  # fewer cells than this may all be blank by chance
POOL_ROWS = 5000
RARE, BY_CHANCE = 0.2, 0.001
STRAY_NOTES, STRAY_SHARE = 2, 0.002  # in the pool; more may be the mark of a rare class


def without_leaks(
    columns: Mapping[str, Column], labels: np.ndarray, label: str, listener: Listener = SILENT
) -> dict[str, Column]:
    """`labels` has a class number or -1 for each row, and `label` is the name of their column."""
    known, kept = labels >= 0, dict(columns)
    pool = np.flatnonzero(~known)
    rows = np.concatenate([np.flatnonzero(known), pool[:: len(pool) // POOL_ROWS + 1]])
    has_pool = len(pool) >= FEWEST_UNLABELLED
    signs = {
        "they repeat the label": lambda column: (
            _is_named_after(column.name, label) and _pairs_off(column.cells[known], labels[known])
        ),
        "only labelled rows fill them in": lambda column: has_pool and _is_filled_only(~column.is_blank, known),
        "only labelled rows vary in them": lambda column: (
            has_pool and not column.is_blank.all() and _stands_out(_codes(column, rows), labels[rows])
        ),
    }
    for why, shows in signs.items():
        names = [name for name, column in kept.items() if shows(column) and not holds_files(column.cells)]
        if 0 < len(names) < len(kept):
            listener.warn(f"Columns left out, as {why}: {first_few(names)}. Naming them in --columns keeps them.")
            kept = {name: column for name, column in kept.items() if name not in names}
    return kept


def _is_filled_only(filled: np.ndarray, known: np.ndarray) -> bool:
    own, strays, pool = filled[known].sum(), filled[~known].sum(), (~known).sum()
    if not own or not strays or strays > max(STRAY_NOTES, STRAY_SHARE * pool):
        return bool(own and not strays)
    return bool(bdtrc(own - 1, known.sum(), strays / pool) < BY_CHANCE**2)


def _codes(column: Column, rows: np.ndarray) -> np.ndarray:
    """Equal for equal numbers or words. Of other cells, only whether they are blank."""
    if column.is_numeric:
        codes = column.numbers[0][rows]
    else:
        codes = pd.factorize(texts(column.cells.iloc[rows]))[0] if isinstance(column.sample.iloc[0], str) else 0
    return np.where(column.is_blank[rows], np.inf, codes)


def _stands_out(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly all the pool has one value, and every class has others far more often.

    The pool is a mixture of the classes, so a true feature cannot do that, though it be the mark of a rare class.
    """
    known, pool = labels >= 0, np.sort(codes[labels < 0])
    differs = codes != pool[len(pool) // 2]
    if (rate := (differs[~known].sum() + 1) / (len(pool) + 1)) > RARE:
        return False
    counts, sizes = np.bincount(labels[known], differs[known]), np.bincount(labels[known])
    shown = ((counts > 4 * rate * sizes) & (bdtrc(counts - 1, sizes, rate) < BY_CHANCE))[sizes > 2]
    return len(shown) > 1 and bool(shown.all())


def _is_named_after(name: str, label: str) -> bool:
    """As `label_text` is after `label`, or the other way round."""
    own, other = (set(name_key(text).split()) for text in (name, label))
    return bool(own) and (own <= other or other <= own)


def _pairs_off(cells: pd.Series, classes: np.ndarray) -> bool:
    """Whether each class has one value, and each value one class. With one row a class, any column would."""
    pairs = {(class_key(cell), name) for cell, name in set(zip(texts(cells), classes, strict=True))}
    return len(cells) > len(pairs) == len(dict(pairs)) == len({name for _, name in pairs}) > 1
