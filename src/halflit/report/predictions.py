"""What a run says about each row, as tables."""

import numpy as np
import pandas as pd

from halflit.analysis.foreign import Foreign
from halflit.runs.model import Predictions

COLUMNS = ["id", "label", "confidence"]
FOREIGN_COLUMNS = ["id", "score", "looks_foreign"]


def prediction_table(
    ids: np.ndarray, classes: np.ndarray, predictions: Predictions, *, probabilities: bool = False
) -> pd.DataFrame:
    """One line a row. An unreadable row keeps its id and nothing else."""
    scores = predictions.probabilities
    columns = {"label": classes.astype(str).astype(object)[scores.argmax(1)], "confidence": scores.max(1).round(6)}
    if probabilities:
        columns |= {f"p_{name}": column.round(8) for name, column in zip(classes, scores.T, strict=True)}
    table = pd.DataFrame(columns)
    table.iloc[list(predictions.unreadable)] = None
    table.insert(0, "id", [str(name) for name in ids])
    return table


def foreign_table(ids: np.ndarray, foreign: Foreign) -> pd.DataFrame:
    columns = list(map(str, ids[foreign.rows])), foreign.scores.round(6), np.arange(len(foreign.rows)) < foreign.flagged
    return pd.DataFrame(dict(zip(FOREIGN_COLUMNS, columns, strict=True)))
