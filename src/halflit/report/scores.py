"""How well predictions match known labels."""

from typing import Any

import numpy as np
import pandas as pd

from halflit.data.labels import class_key, class_numbers


def scores(labels: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    """A label that the model does not know counts as an error, and is listed."""
    found, numbers = class_numbers(labels)
    spellings = {class_key(name): str(name) for name in classes}
    truth = np.array([spellings.get(class_key(name), str(name)) for name in found])[numbers]
    correct = pd.Series(truth == predicted.astype(str))
    recall = correct.groupby(truth).mean()
    return {
        "rows": len(labels),
        "accuracy": float(correct.mean()),
        "balanced_accuracy": float(recall.mean()),
        "recall": recall.to_dict(),
        "unknown_classes": [name for name in recall.index if class_key(name) not in spellings],
    }
