"""A run's folder: `predictions.csv`, `foreign.csv`, `model/`, `rows.npz`, `summary.json` and `report.html`."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from halflit.errors import InputError, first_few
from halflit.report.page import is_own_page, write_page
from halflit.report.predictions import COLUMNS, FOREIGN_COLUMNS, foreign_table, prediction_table
from halflit.report.tables import has_columns, write_table
from halflit.runs import Predictions, Run
from halflit.runs.model import DESCRIPTION, require_replaceable
from halflit.runs.run import MODEL, ROWS, SUMMARY
from halflit.support.files import (
    is_own_json,
    locked,
    remove_all,
    remove_scratch,
    replacing,
    require_writable,
    write_json,
)

PREDICTIONS, FOREIGN, REPORT, CHECKPOINT = "predictions.csv", "foreign.csv", "report.html", "checkpoint.safetensors"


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
        ROWS: is_run and _has_record(folder / ROWS),
        SUMMARY: is_own_json(folder / SUMMARY),
        REPORT: is_own_page(folder / REPORT),
    }
    if others := [name for name in own if name in held and not own[name]]:
        raise InputError(
            f"{folder / others[0]} holds work that halflit did not write. Move it, or choose another --out."
        )


def _has_record(path: Path) -> bool:
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return "halflit.npy" in archive.namelist()
    return False


def write_run(folder: Path, run: Run, inputs: Any) -> None:
    """All is on the disk before anything is replaced, so a full disk leaves the last run whole."""
    versions = {name: version(name) for name in ("torch", "numpy", "pillow", "scikit-learn")}
    header = {"halflit": version("halflit"), "versions": {"python": platform.python_version(), **versions}}
    names = (SUMMARY, REPORT, ROWS, FOREIGN, PREDICTIONS)  # they go in this order, and come in the reverse
    with ExitStack() as stack:
        scratch = {name: stack.enter_context(replacing(folder / name)) for name in names}
        table = prediction_table(run.ids, run.model.classes, Predictions(run.probabilities, run.unreadable))
        write_table(table[run.labels < 0], scratch[PREDICTIONS])
        write_table(foreign_table(run.ids, run.foreign), scratch[FOREIGN])
        write_json(scratch[SUMMARY], header | run.summary)
        run.write_rows(scratch[ROWS])
        write_page(scratch[REPORT], run, inputs)
        with run.model.saving(folder / MODEL):
            remove_all([folder / name for name in names])  # a kill must not leave them beside this run's model
