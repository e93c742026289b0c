"""The main job on the 1,797 handwritten digits that install with scikit-learn (Alpaydin and Kaynak, UCI)."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from halflit.classifier import Classifier
from halflit.data.labels import hide_labels
from halflit.progress import Listener

LABELS_A_CLASS = 4
STEPS = 300


class DemoResult(NamedTuple):
    labelled: int
    unlabelled: int
    accuracy_without: float
    accuracy_with: float


def demo(seed: int, listener: Listener) -> DemoResult:
    """Accuracy on the rows whose labels were hidden, without and with those rows in training, at equal steps."""
    digits = load_digits()
    images = (digits.images * (255 / 16)).round().astype(np.uint8)
    labels = hide_labels(digits.target, LABELS_A_CLASS, seed)
    hidden = labels < 0

    def accuracy(method: str, selector: str) -> float:
        classifier = Classifier(method, selector, steps=STEPS, random_state=seed).fit(images, labels, listener=listener)
        return float((classifier.transduction_ == digits.target)[hidden].mean())

    without, including = accuracy("supervised", "all"), accuracy("auto", "auto")
    return DemoResult(int((~hidden).sum()), int(hidden.sum()), without, including)
