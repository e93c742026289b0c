"""Cross-validation for scikit-learn's tools, with a `y` that has unlabelled rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from halflit.data.labels import class_numbers


class LabelledKFold(StratifiedKFold):
    """Only labelled rows are tested, so any scorer works. Every training fold has the whole pool."""

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        labels = class_numbers(y)[1]
        known = np.flatnonzero(labels >= 0)
        for _, test in super().split(known, labels[known]):
            yield np.delete(np.arange(len(labels)), known[test]), known[test]
