"""Columns of a training table that give the label away."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from halflit.data.column import Column
from halflit.data.frames import holds_files, name_key
from halflit.data.labels import class_key
from halflit.data.numbers import texts
from halflit.errors import first_few
from halflit.progress import SILENT, Listener

FEWEST_UNLABELLED = 10  # fewer cells than this may all be blank by chance


def without_leaks(
    columns: Mapping[str, Column], labels: np.ndarray, label: str, listener: Listener = SILENT
) -> dict[str, Column]:
    """`labels` has a class number or -1 for each row, and `label` is the name of their column."""
    known, kept = labels >= 0, dict(columns)
    has_pool = (~known).sum() >= FEWEST_UNLABELLED
    signs = {
        "they repeat the label": lambda column: (
            _is_named_after(column.name, label) and _pairs_off(column.cells[known], labels[known])
        ),
        "only labelled rows fill them in": lambda column: (
            has_pool and column.is_blank.to_numpy()[~known].all() and not column.is_blank.all()
        ),
    }
    for why, shows in signs.items():
        names = [name for name, column in kept.items() if shows(column) and not holds_files(column.cells)]
        if 0 < len(names) < len(kept):
            listener.notice(f"Columns left out, as {why}: {first_few(names)}. Naming them in --columns keeps them.")
            kept = {name: column for name, column in kept.items() if name not in names}
    return kept


def _is_named_after(name: str, label: str) -> bool:
    """As `label_text` is after `label`, or the other way round."""
    own, other = (set(name_key(text).split()) for text in (name, label))
    return bool(own) and (own <= other or other <= own)


def _pairs_off(cells: pd.Series, classes: np.ndarray) -> bool:
    """Whether each class has one value, and each value one class. With one row a class, any column would."""
    pairs = {(class_key(cell), name) for cell, name in set(zip(texts(cells), classes, strict=True))}
    return len(cells) > len(pairs) == len(dict(pairs)) == len({name for _, name in pairs}) > 1
