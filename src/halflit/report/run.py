"""A run's folder: `predictions.csv`, `model/` and `summary.json`."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from halflit.classifier import Classifier
from halflit.errors import InputError, first_few
from halflit.files import is_own_json, write_json
from halflit.model import DESCRIPTION, require_replaceable
from halflit.report.predictions import COLUMNS, has_columns, write_table

PREDICTIONS, MODEL, SUMMARY = "predictions.csv", "model", "summary.json"


def check_run_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work, a folder that cannot be written or where writing would lose something."""
    require_writable(folder)
    held = sorted(path.name for path in folder.glob("[!.]*"))
    if held and not overwrite:
        raise InputError(f"{folder} already holds {first_few(held, 5)}. Choose another --out, or add --overwrite.")
    require_replaceable(folder / MODEL)
    is_run = is_own_json(folder / MODEL / DESCRIPTION) or is_own_json(folder / SUMMARY)
    own = {PREDICTIONS: is_run and has_columns(folder / PREDICTIONS, COLUMNS), SUMMARY: is_own_json(folder / SUMMARY)}
    if foreign := [name for name in own if name in held and not own[name]]:
        raise InputError(
            f"{folder / foreign[0]} holds work that halflit did not write. Move it, or choose another --out."
        )


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that can be written to. Choose another --out.")


def write_run(folder: Path, classifier: Classifier, predictions: pd.DataFrame, summary: dict[str, Any]) -> None:
    versions = {name: version(name) for name in ("torch", "numpy", "pillow", "scikit-learn")}
    classifier.save(folder / MODEL)
    write_table(predictions, folder / PREDICTIONS)
    header = {"halflit": version("halflit"), "versions": {"python": platform.python_version(), **versions}}
    write_json(folder / SUMMARY, header | summary)
