"""A run in plain values, as `summary.json` and `Classifier.summary_` hold them."""

from collections import Counter
from typing import Any

import numpy as np
import torch

from halflit import ranks
from halflit.committee import Accuracy
from halflit.recipes import Setup
from halflit.runs.features import Features
from halflit.runs.learning import Log
from halflit.runs.run import Run

CURVES = ("step", "labelled_loss", "unlabelled_loss", "used")


def summarise(run: Run, setup: Setup, features: Features, log: Log, predicting: float) -> dict[str, Any]:
    """A round's class mix counts the rows drawn in one pass, by the final model's classes."""

    def tally(numbers: np.ndarray) -> dict[str, int]:
        return dict(zip(run.names, np.bincount(numbers, minlength=len(run.names)).tolist(), strict=True))

    found, predicted = run.assessment, run.predicted[features.readable]
    rows = len(run.labelled), len(run.pool), len(features.rows) - len(features.readable)
    is_screened = bool(log.rounds) and not setup.recipe.selector.round_starts(log.steps)
    return {
        "accuracy": _interval(found.accuracy) | {"basis": found.basis, "leaves_out_foreign": is_screened},
        "labelled_only": _interval(found.labelled_only),
        "guessers": found.guessers,
        "fell_back": found.fell_back,
        "settings": setup.recipe.describe() | {"steps": log.steps, "seed": setup.seed},
        "encoders": [snapshot.source for snapshot in setup.encoder.snapshots],
        "hardware": {"device": str(setup.device), "bf16": log.bf16, "threads": torch.get_num_threads()}
        | {"ranks": ranks.count()},
        "rows": dict(zip(("labelled", "unlabelled", "validation"), rows, strict=True)),
        "labels": tally(run.labels[run.labelled]),
        "seconds": {"encoding": features.seconds, "training": log.seconds}
        | {"of_which_selection": sum(done.seconds for done in log.rounds), "predicting": predicting},
        "rounds": [
            {"step": done.step, "rows": len(done.rows), "seconds": done.seconds}
            | {"classes": tally(predicted[done.drawn.numpy()])}
            for done in log.rounds
        ],
        "curves": {name: [round(float(getattr(done, name)), 5) for done in log.history] for name in CURVES},
        "diagnostics": {
            "predicted": dict((+Counter(tally(run.predicted[run.pool]))).most_common()),
            "foreign_rows": run.foreign.flagged,
            "unreadable": list(run.unreadable.values()),
        },
    }


def _interval(accuracy: Accuracy | None) -> dict[str, Any]:
    return accuracy._asdict() if accuracy else dict.fromkeys(Accuracy._fields)
