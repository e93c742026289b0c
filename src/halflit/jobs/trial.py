"""One run of a comparison: hide labels, train, and score against what was hidden."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.metrics import recall_score

from halflit.data import Dataset, Examples
from halflit.data.labels import hide_labels
from halflit.errors import InputError
from halflit.jobs.apply import score
from halflit.progress import SILENT, Listener
from halflit.recipes import Options
from halflit.runs import stages
from halflit.runs.features import Features, views_of
from halflit.support.hardware import choose_device
from halflit.training import Trainer

CURVE_POINTS, CURVE_ROWS = 8, 2000


def run_trial(
    whole: Dataset, test: Examples | None, features: Features, per_class: int, options: Options, listener: Listener
) -> dict[str, Any]:
    """Errors are in percent. The draw of labels depends on the seed alone. Rows that never had one are not scored."""
    labels = hide_labels(whole.labels, per_class, options.seed)
    hidden = np.flatnonzero(labels != whole.labels)
    watched = np.random.default_rng(0).permutation(hidden)[:CURVE_ROWS]
    curve = _Curve(features.readable.searchsorted(watched), whole.labels[watched])
    # Every trial pays for its own graphs, so that their times compare.
    features = replace(features, views=views_of(features.rows), searched={})
    run = stages.fit(replace(whole, labels=labels), options, listener, features=features, callback=curve)

    truth, guessed = whole.labels[hidden], run.predicted[hidden]
    accuracy = {
        "accuracy": np.mean(truth == guessed),
        "balanced_accuracy": recall_score(truth, guessed, labels=np.unique(truth), average="macro"),
    }
    if test:
        device = choose_device(options.device)
        if not (accuracy := score(run.model, run.trained, test.inputs, test.labels, device, SILENT) or {}):
            raise InputError(f"Every row of {test.source} was trained on. Give other rows as --test.")
    summary = run.summary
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
        self.rows, self.truth = torch.from_numpy(rows), torch.from_numpy(truth)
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
