"""How many rows the page has time to read again. Sizes decide, since a clock would give another page each time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halflit.data import File
from halflit.data.media import medium_by_name

BYTE, CHARACTER = 3e-8, 1.5e-6  # rough seconds, to decode a file and to encode a text


def affordable(inputs: np.ndarray | pd.DataFrame, rows: np.ndarray, seconds: float, fewest: int) -> np.ndarray:
    """The first of `rows`."""
    if isinstance(inputs, pd.DataFrame):
        cells = inputs.iloc[rows].select_dtypes(exclude="number").to_numpy(object)
        costs = np.array([sum(map(_cost, row)) for row in cells])
    else:
        costs = np.full(len(rows), inputs[0].size * BYTE)
    return rows[: max(np.count_nonzero(costs.cumsum() <= seconds), fewest)]


def _cost(cell: Any) -> float:
    if not isinstance(cell, File):
        return len(cell) * CHARACTER if isinstance(cell, str) else 0
    try:
        size = cell.content.stat().st_size if isinstance(cell.content, Path) else len(cell.read())
    except (OSError, ValueError):
        return 0
    return size * (CHARACTER if medium_by_name(cell.name) == "text" else BYTE)
