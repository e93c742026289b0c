"""Finding, in another table, the columns of the training data."""

from collections.abc import Mapping

import pandas as pd

from halflit.data.frames import NAMELESS, find_column
from halflit.data.kinds import UNUSED, kinds_in


def match_columns(frame: pd.DataFrame, kinds: Mapping[str, str]) -> tuple[dict[str, pd.Series], list[str]]:
    """The cells of each wanted column, by its name or from one that stands in for it, and those that are absent."""
    found = {name: find_column(frame, name) for name in kinds}
    if len(absent := [name for name, source in found.items() if source is None]) == 1:
        stand_in = _sole_column(frame, kinds[absent[0]], absent[0])
        found[absent[0]] = None if stand_in in found.values() else stand_in
    cells = {name: frame[source] for name, source in found.items() if source is not None}
    return cells, [name for name in kinds if name not in cells]


def columns_like(frame: pd.DataFrame, training: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """`frame` under the names of `training`, and the absent columns that a model would learn from."""
    cells, absent = match_columns(frame, dict.fromkeys(training, ""))
    if absent:  # only then are the kinds worth finding
        needed, absent = match_columns(frame, {n: kind for n, kind in kinds_in(training).items() if kind not in UNUSED})
        cells |= needed
    return pd.DataFrame({name: cells[name] for name in training if name in cells}), absent


def _sole_column(frame: pd.DataFrame, kind: str, name: str) -> str | None:
    """The column that stands in for an absent one: that of a list or folder, or the only one of files of this kind."""
    if kind not in ("text", "image", "audio") or (kind == "text" and NAMELESS not in (name, *frame)):
        return None
    alike = [
        other for other, own in kinds_in(frame).items() if own in (kind, "constant" if other == NAMELESS else kind)
    ]
    return alike[0] if len(alike) == 1 else None
