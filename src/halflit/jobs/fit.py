"""From a user's files to a run's folder."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from halflit.classifier import Classifier
from halflit.data import Examples, Layout, read
from halflit.data.images import refuse_unreadable
from halflit.data.labels import refuse_placeholders
from halflit.encoders import find_unreadable
from halflit.errors import first_few
from halflit.jobs.apply import read_labelled, score
from halflit.model import Predictions
from halflit.progress import Listener
from halflit.report.predictions import prediction_table
from halflit.report.run import check_run_folder, write_run


def fit(
    classifier: Classifier,
    data: Path,
    out: Path,
    *,
    layout: Layout,
    unlabelled: Path | None = None,
    test: Path | None = None,
    overwrite: bool = False,
    listener: Listener,
) -> dict[str, Any]:
    """Train, write the run, and return its summary."""
    started = time.perf_counter()
    check_run_folder(out, overwrite)
    examples = read_training_rows(data, unlabelled, layout, listener)
    held_out = read_held_out(test, examples, layout, listener) if test else None
    reading = time.perf_counter() - started

    classifier.fit(examples.inputs, examples.labels, listener=listener)
    classifier.model_.layout = layout
    pool = Predictions(classifier.label_distributions_, classifier.unreadable_)
    table = prediction_table(examples.ids, classifier.classes_, pool)[~examples.is_labelled]
    summary: dict[str, Any] = classifier.summary_ | {
        "accuracy": {"estimate": None, "low": None, "high": None},
        "test": score(classifier, held_out, listener) if held_out else None,
        "diagnostics": {
            "predicted": table["label"].value_counts().to_dict(),
            "unreadable": list(classifier.unreadable_.values()),
        },
    }
    summary["seconds"] = {"reading": reading, **summary["seconds"], "total": time.perf_counter() - started}
    write_run(out, classifier, table, summary)
    return summary


def read_training_rows(data: Path, unlabelled: Path | None, layout: Layout, listener: Listener) -> Examples:
    examples = read(data, layout, listener)
    examples.require_labels()
    if unlabelled:
        examples = examples.with_pool(read(unlabelled, layout, listener))
    if layout.missing_label is None:
        refuse_placeholders(examples)
    counts = Counter(examples.labels[examples.is_labelled])
    classes = first_few((f"{name} ({count:,})" for name, count in sorted(counts.items())), 20)
    listener.notice(
        f"{counts.total():,} labelled and {len(examples) - counts.total():,} unlabelled rows. Classes: {classes}."
    )
    return examples


def read_held_out(path: Path, training: Examples, layout: Layout, listener: Listener) -> Examples:
    """Labelled rows, checked now so that a fault in them cannot waste the training."""
    held_out = read_labelled(path, layout, listener)
    held_out.require_form_of(training)
    refuse_unreadable(find_unreadable(held_out.inputs))
    return held_out
