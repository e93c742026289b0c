"""From a user's files to a run's folder."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from halflit import ranks
from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.errors import InputError
from halflit.fingerprint import Fingerprint
from halflit.hardware import choose_device
from halflit.jobs.apply import score
from halflit.jobs.sources import Sources, Splits
from halflit.model import Predictions
from halflit.progress import SILENT, Listener
from halflit.report.predictions import prediction_table
from halflit.report.run import CHECKPOINT, SUMMARY, claim, is_finished, write_run


def fit(
    classifier: Classifier, sources: Sources, out: Path, *, overwrite: bool, resume: bool, listener: Listener
) -> dict[str, Any] | None:
    """Train, write the run, and return its summary. Under torchrun, the first rank writes and the others give None."""
    started, checkpoint = time.perf_counter(), out / CHECKPOINT
    with ExitStack() as folder:
        with ranks.joined():
            is_first = ranks.rank() == 0
            if is_first:
                folder.enter_context(claim(out, overwrite=overwrite, resume=resume))
            splits = sources.read(listener := listener if is_first else SILENT)
            reading, data = time.perf_counter() - started, (splits.training.inputs, splits.training.labels)
            is_done = ranks.agreed(resume and not overwrite and is_finished(out))
            if is_done:
                fingerprint = classifier.fingerprint(*data, validation=splits.validation_pair)
            else:
                classifier.fit(
                    *data, validation=splits.validation_pair, listener=listener, checkpoint=checkpoint, resume=resume
                )
        if not is_first:
            return None
        if is_done:
            summary = _finished_summary(out, fingerprint, listener)
            if splits.test:  # which may be new
                summary["test"] = score(Classifier.load(out, classifier.device), splits.test, listener)
            return summary
        summary = _write(classifier, sources, splits, out, listener, started, reading)
        checkpoint.unlink(missing_ok=True)
    return summary


def _finished_summary(out: Path, fingerprint: Fingerprint, listener: Listener) -> dict[str, Any]:
    summary = json.loads((out / SUMMARY).read_bytes())
    if not summary.get("fingerprint"):
        raise InputError(f"The run in {out} is finished, so there is nothing to resume.")
    fingerprint.require_same(summary["fingerprint"], f"{out} holds another run, which is finished")
    listener.notice(f"The run in {out} is already finished.")
    return summary


def _write(
    classifier: Classifier,
    sources: Sources,
    splits: Splits,
    out: Path,
    listener: Listener,
    started: float,
    reading: float,
) -> dict[str, Any]:
    examples, validation, test = splits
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
    earlier = summary["resumed"]["seconds"] if summary["resumed"] else 0
    summary["seconds"] = {"reading": reading, **summary["seconds"], "total": earlier + time.perf_counter() - started}
    write_run(out, classifier, examples, table, summary)
    return summary


def count_shared(classifier: Classifier, labelled: Examples, test: Examples) -> int:
    """How many test rows the model cannot tell from a labelled one."""
    device = choose_device(classifier.device)
    known, rows = (classifier.model_.encoder.stream(part.inputs, SILENT, device) for part in (labelled, test))
    seen = {hash(row.tobytes()) for piece in known for row in piece.rows.numpy()}
    return sum(hash(row.tobytes()) in seen for piece in rows for row in piece.rows.numpy())
