"""A run's folder: `predictions.csv`, `foreign.csv`, `model/`, `summary.json` and `report.html`."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.errors import InputError, first_few
from halflit.files import is_own_json, locked, remove_scratch, replacing, require_writable, sync_folder, write_json
from halflit.model import DESCRIPTION, require_replaceable
from halflit.report.page import is_own_page, write_page
from halflit.report.predictions import COLUMNS, FOREIGN_COLUMNS, foreign_table
from halflit.report.tables import has_columns, write_table

PREDICTIONS, FOREIGN, MODEL, SUMMARY = "predictions.csv", "foreign.csv", "model", "summary.json"
REPORT, CHECKPOINT = "report.html", "checkpoint.safetensors"


@contextmanager
def claim(folder: Path, *, overwrite: bool, resume: bool) -> Iterator[None]:
    """Check the folder, and keep other runs out of it. With `resume`, a finished run passes too: ask `is_finished`."""
    require_writable(folder)
    with locked(folder):
        _check_folder(folder, overwrite, resume)
        remove_scratch(folder / MODEL)
        yield


def is_finished(folder: Path) -> bool:
    """The summary is written last. Beside a checkpoint, it may be that of a run which is being overwritten."""
    return is_own_json(folder / SUMMARY) and not (folder / CHECKPOINT).exists()


def _check_folder(folder: Path, overwrite: bool, resume: bool) -> None:
    """Refuse, before any work, a folder where writing would lose something."""
    held = sorted(path.name for path in folder.glob("[!.]*"))
    if CHECKPOINT in held and not (overwrite or resume):
        raise InputError(f"{folder} holds an unfinished run. Add --resume to carry on, or --overwrite to start again.")
    is_resumed = resume and (CHECKPOINT in held or is_finished(folder))  # the checkpoint stays until all is written
    if held and not (overwrite or is_resumed):
        raise InputError(f"{folder} already holds {first_few(held, 5)}. Choose another --out, or add --overwrite.")
    require_replaceable(folder / MODEL)
    is_run = is_own_json(folder / MODEL / DESCRIPTION) or is_own_json(folder / SUMMARY)
    own = {
        PREDICTIONS: is_run and has_columns(folder / PREDICTIONS, COLUMNS),
        FOREIGN: is_run and has_columns(folder / FOREIGN, FOREIGN_COLUMNS),
        SUMMARY: is_own_json(folder / SUMMARY),
        REPORT: is_own_page(folder / REPORT),
    }
    if others := [name for name in own if name in held and not own[name]]:
        raise InputError(
            f"{folder / others[0]} holds work that halflit did not write. Move it, or choose another --out."
        )


def write_run(
    folder: Path, classifier: Classifier, examples: Examples, predictions: pd.DataFrame, summary: dict[str, Any]
) -> None:
    """All is on the disk before anything is replaced, so a full disk leaves the last run whole."""
    versions = {name: version(name) for name in ("torch", "numpy", "pillow", "scikit-learn")}
    header = {"halflit": version("halflit"), "versions": {"python": platform.python_version(), **versions}}
    names = (SUMMARY, REPORT, FOREIGN, PREDICTIONS)  # they go in this order, and come in the reverse
    with ExitStack() as stack:
        scratch = {name: stack.enter_context(replacing(folder / name)) for name in names}
        write_table(predictions, scratch[PREDICTIONS])
        write_table(foreign_table(examples.ids, classifier.foreign_), scratch[FOREIGN])
        write_json(scratch[SUMMARY], header | summary)
        write_page(scratch[REPORT], classifier, examples, summary)
        with classifier.model_.saving(folder / MODEL):
            for name in names:  # a kill must not leave the last run's files beside this one's model
                (folder / name).unlink(missing_ok=True)
                sync_folder(folder)
