"""One run of a comparison: hide labels, train, and score against what was hidden."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.metrics import recall_score

from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.data.labels import hide_labels
from halflit.jobs.apply import score
from halflit.progress import SILENT, Listener
from halflit.training import Trainer

CURVE_POINTS, CURVE_ROWS = 8, 2000


@dataclass(frozen=True)
class Task:
    inputs: Any  # every row is readable
    classes: np.ndarray
    truth: np.ndarray  # class numbers; -1 for rows that never had a label, which stay in the pool unscored
    labels_per_class: int
    validation: tuple[Any, np.ndarray] | None
    test: Examples | None


def run_trial(task: Task, classifier: Classifier, listener: Listener = SILENT) -> dict[str, Any]:
    """Errors are in percent. The draw of labels depends on the classifier's seed alone."""
    labels = hide_labels(task.truth, task.labels_per_class, classifier.random_state)
    hidden = np.flatnonzero(labels != task.truth)
    curve = _Curve(np.random.default_rng(0).permutation(hidden)[:CURVE_ROWS], task.truth)
    classifier.fit(
        task.inputs,
        np.append(task.classes, np.array(None))[labels],
        validation=task.validation,
        listener=listener,
        callback=curve,
    )

    truth, guessed = task.truth[hidden], classifier.label_distributions_[hidden].argmax(1)
    accuracy = {
        "accuracy": np.mean(truth == guessed),
        "balanced_accuracy": recall_score(truth, guessed, labels=np.unique(truth), average="macro"),
    }
    if task.test:
        accuracy = score(classifier, task.test, SILENT)
    summary: dict[str, Any] = classifier.summary_
    return {
        "error": 100 * (1 - accuracy["accuracy"]),
        "balanced_error": 100 * (1 - accuracy["balanced_accuracy"]),
        "seconds": summary["seconds"]["training"] - curve.seconds,
        "selection_seconds": summary["seconds"]["of_which_selection"],
        "steps": summary["settings"]["steps"],
        "settings": summary["settings"],
        "curve": curve.points,
    }


class _Curve:
    """Records (seconds of training, error on some hidden rows). It only watches, and its own time is left out."""

    def __init__(self, rows: np.ndarray, truth: np.ndarray) -> None:
        self.rows, self.truth = torch.from_numpy(rows), torch.from_numpy(truth[rows])
        self.points: list[tuple[float, float]] = []
        self.seconds = self._started = 0.0

    def __call__(self, trainer: Trainer) -> None:
        now = time.perf_counter()
        self._started = self._started or now
        if trainer.step * CURVE_POINTS // trainer.schedule.steps > len(self.points):
            guessed = trainer.predict_proba(trainer.pool.fetch(self.rows)).argmax(1)
            self.points.append(
                (now - self._started - self.seconds, 100 * (guessed != self.truth).double().mean().item())
            )
            self.seconds += time.perf_counter() - now
