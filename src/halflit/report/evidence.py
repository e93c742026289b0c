"""What a finished run knows about each of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.data.labels import class_numbers


@dataclass(frozen=True)
class Evidence:
    classifier: Classifier
    examples: Examples
    names: list[str]  # of the classes
    labels: np.ndarray  # each row's class number, or -1
    predicted: np.ndarray
    confidence: np.ndarray
    pool: np.ndarray  # the readable unlabelled rows
    is_foreign: np.ndarray

    @classmethod
    def gather(cls, classifier: Classifier, examples: Examples) -> Self:
        labels, probabilities = class_numbers(examples.labels)[1], classifier.label_distributions_
        predicted, foreign = probabilities.argmax(1), classifier.foreign_
        confidence = probabilities[np.arange(len(labels)), predicted]
        is_foreign = np.zeros(len(labels), bool)
        is_foreign[foreign.rows[: foreign.flagged]] = True
        names = list(map(str, classifier.classes_))
        return cls(classifier, examples, names, labels, predicted, confidence, np.sort(foreign.rows), is_foreign)

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels >= 0)

    def runners_up(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The second most likely class of these rows, and its probability."""
        others = self.classifier.label_distributions_[rows]
        others[np.arange(len(rows)), self.predicted[rows]] = -1
        return others.argmax(1), others.max(1)


def shuffled(rows: np.ndarray, most: int) -> np.ndarray:
    """The same draw every time."""
    return np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)
