"""How well predictions match known labels."""

from typing import Any

import numpy as np
import pandas as pd

from halflit.data.labels import label_text, spelling_key


def scores(labels: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    """A label that the model does not know counts as an error, and is listed."""
    keys = {name: spelling_key(label_text(name) or "") for name in {*labels, *classes}}
    correct = pd.Series([keys[truth] == keys[guess] for truth, guess in zip(labels, predicted, strict=True)])
    recall = correct.groupby(labels).mean()
    return {
        "rows": len(labels),
        "accuracy": float(correct.mean()),
        "balanced_accuracy": float(recall.mean()),
        "recall": recall.to_dict(),
        "unknown_classes": [name for name in recall.index if keys[name] not in {keys[known] for known in classes}],
    }
