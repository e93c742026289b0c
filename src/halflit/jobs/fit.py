"""From a user's files to a run's folder."""

import time
from pathlib import Path
from typing import Any

from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.hardware import choose_device
from halflit.jobs.apply import score
from halflit.jobs.sources import Sources
from halflit.model import Predictions
from halflit.progress import SILENT, Listener
from halflit.report.predictions import prediction_table
from halflit.report.run import check_run_folder, write_run


def fit(classifier: Classifier, sources: Sources, out: Path, *, overwrite: bool, listener: Listener) -> dict[str, Any]:
    """Train, write the run, and return its summary."""
    started = time.perf_counter()
    check_run_folder(out, overwrite)
    examples, validation, test = splits = sources.read(listener)
    reading = time.perf_counter() - started

    classifier.fit(examples.inputs, examples.labels, validation=splits.validation_pair, listener=listener)
    classifier.model_.layout = sources.layout_after(examples)
    pool = Predictions(classifier.label_distributions_, classifier.unreadable_)
    table = prediction_table(examples.ids, classifier.classes_, pool)[~examples.is_labelled]
    summary: dict[str, Any] = classifier.summary_ | {
        "validation": score(classifier, validation, listener) if validation else None,
        "test": score(classifier, test, listener) if test else None,
        "diagnostics": {
            "predicted": table["label"].value_counts().to_dict(),
            "foreign_rows": classifier.foreign_.flagged,
            "unreadable": list(classifier.unreadable_.values()),
        },
    }
    if test and (shared := count_shared(classifier, examples.labelled(), test)):
        summary["warnings"]["overlap"] = (
            f"{shared:,} of the {len(test):,} test rows equal a labelled row, so the test score may flatter the model."
        )
        listener.notice(summary["warnings"]["overlap"])
    summary["seconds"] = {"reading": reading, **summary["seconds"], "total": time.perf_counter() - started}
    write_run(out, classifier, examples, table, summary)
    return summary


def count_shared(classifier: Classifier, labelled: Examples, test: Examples) -> int:
    """How many test rows the model cannot tell from a labelled one."""
    device = choose_device(classifier.device)
    known, rows = (classifier.model_.encoder.stream(part.inputs, SILENT, device) for part in (labelled, test))
    seen = {hash(row.tobytes()) for piece in known for row in piece.rows.numpy()}
    return sum(hash(row.tobytes()) in seen for piece in rows for row in piece.rows.numpy())
