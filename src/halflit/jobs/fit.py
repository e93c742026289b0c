"""From a user's files to a run's folder."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from halflit import ranks
from halflit.data import Dataset, Examples
from halflit.errors import InputError
from halflit.jobs.apply import score
from halflit.jobs.sources import Sources
from halflit.progress import SILENT, Listener
from halflit.recipes import Options, Setup, choose
from halflit.report.folder import CHECKPOINT, claim, is_finished, write_run
from halflit.runs import Model, Run, stages
from halflit.runs.features import encode
from halflit.runs.fingerprint import fingerprint, in_stored_order, require_same
from halflit.runs.run import SUMMARY, trained_on
from halflit.support.hardware import choose_device


def fit(
    options: Options, sources: Sources, out: Path, *, overwrite: bool, resume: bool, listener: Listener
) -> dict[str, Any] | None:
    """Train, write the run, and return its summary. Under torchrun, the first rank writes and the others give None."""
    started = time.perf_counter()
    with ExitStack() as folder:
        with ranks.joined():
            if is_first := ranks.rank() == 0:
                folder.enter_context(claim(out, overwrite=overwrite, resume=resume))
            dataset, test = sources.read(listener := listener if is_first else SILENT)
            reading = time.perf_counter() - started
            if ranks.agreed(resume and not overwrite and is_finished(out)):
                setup = choose(dataset, options)
                return _finished_summary(out, dataset, test, setup, listener) if is_first else None
            run = stages.fit(dataset, options, listener, checkpoint=out / CHECKPOINT, resume=resume)
        if not is_first:
            return None
        summary = _scored(run, dataset, test, choose_device(options.device), listener)
        total = time.perf_counter() - started + (summary["resumed"] or {"seconds": 0})["seconds"]
        summary |= {"data": sources.data.absolute().name}
        summary |= {"seconds": {"reading": reading, **summary["seconds"], "total": total}}
        write_run(out, replace(run, summary=summary), dataset.inputs)
        (out / CHECKPOINT).unlink(missing_ok=True)
    return summary


def _finished_summary(
    out: Path, dataset: Dataset, test: Examples | None, setup: Setup, listener: Listener
) -> dict[str, Any]:
    summary = json.loads((out / SUMMARY).read_bytes())
    if not summary.get("fingerprint"):
        raise InputError(f"The run in {out} is finished, so there is nothing to resume.")
    dataset = in_stored_order(dataset, summary["fingerprint"])
    own = fingerprint(dataset, setup, encode(dataset, setup.encoder, setup.device, SILENT))
    require_same(own, summary["fingerprint"], f"{out} holds another run, which is finished")
    listener.notice(f"The run in {out} is already finished.")
    if test:  # which may be new
        summary["test"] = score(Model.load(out), trained_on(out), test.inputs, test.labels, setup.device, listener)
    return summary


def _scored(
    run: Run, dataset: Dataset, test: Examples | None, device: torch.device, listener: Listener
) -> dict[str, Any]:
    summary: dict[str, Any] = run.summary | {"validation": None, "test": None}
    if dataset.validation:
        inputs, labels = dataset.validation
        summary["validation"] = score(run.model, run.trained, inputs, dataset.classes[labels], device, listener)
    if test:
        summary["test"] = score(run.model, run.trained, test.inputs, test.labels, device, listener)
        if shared := summary["test"]["trained_on"] if summary["test"] else len(test):
            message = f"{shared:,} of the {len(test):,} test rows equal a labelled row, so no score counts them."
            summary["warnings"] = summary["warnings"] | {"overlap": message}
            listener.notice(message)
    return summary
