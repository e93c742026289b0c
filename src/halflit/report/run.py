"""A run's folder: `predictions.csv`, `foreign.csv`, `model/`, `summary.json` and `report.html`."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from halflit.classifier import Classifier
from halflit.data import Examples
from halflit.errors import InputError, first_few
from halflit.files import is_own_json, require_writable, write_json
from halflit.model import DESCRIPTION, require_replaceable
from halflit.report.page import is_own_page, write_page
from halflit.report.predictions import COLUMNS, FOREIGN_COLUMNS, foreign_table
from halflit.report.tables import has_columns, write_table

PREDICTIONS, FOREIGN, MODEL, SUMMARY = "predictions.csv", "foreign.csv", "model", "summary.json"
REPORT = "report.html"


def check_run_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work, a folder that cannot be written or where writing would lose something."""
    require_writable(folder)
    held = sorted(path.name for path in folder.glob("[!.]*"))
    if held and not overwrite:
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
    versions = {name: version(name) for name in ("torch", "numpy", "pillow", "scikit-learn")}
    if is_own_page(folder / REPORT):  # an interrupted run must not leave the last run's page beside its own model
        (folder / REPORT).unlink()
    classifier.save(folder / MODEL)
    write_table(predictions, folder / PREDICTIONS)
    write_table(foreign_table(examples.ids, classifier.foreign_), folder / FOREIGN)
    header = {"halflit": version("halflit"), "versions": {"python": platform.python_version(), **versions}}
    write_json(folder / SUMMARY, header | summary)
    write_page(folder / REPORT, classifier, examples, summary)
