"""Using a saved model on new files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from halflit.data import Examples, Layout, read
from halflit.data.media import name_skipped, refuse_unreadable
from halflit.errors import first_few
from halflit.progress import Listener
from halflit.report.predictions import COLUMNS, prediction_table
from halflit.report.scores import scores
from halflit.report.tables import check_destination, write_table
from halflit.runs import Model
from halflit.support.hardware import choose_device


def predict(
    run: Path,
    data: Path,
    out: Path,
    *,
    layout: Layout,
    probabilities: bool,
    overwrite: bool,
    device: str,
    encoder: str | None,
    listener: Listener,
) -> int:
    """Write a prediction for every row of `data`, and return how many there are."""
    check_destination(out, COLUMNS, overwrite, [data])
    model = Model.load(run, encoder)
    examples = _read_as_trained(data, layout, model, listener)
    predictions = model.annotate(examples.inputs, choose_device(device), listener)
    name_skipped(predictions.unreadable, listener)
    write_table(prediction_table(examples.ids, model.classes, predictions, probabilities=probabilities), out)
    return len(examples)


def evaluate(
    run: Path, data: Path, *, layout: Layout, device: str, encoder: str | None, listener: Listener
) -> dict[str, Any]:
    model = Model.load(run, encoder)
    labelled = _read_as_trained(data, layout, model, listener).labelled()
    return score(model, labelled.inputs, labelled.labels, choose_device(device), listener)


def score(model: Model, inputs: Any, labels: np.ndarray, device: torch.device, listener: Listener) -> dict[str, Any]:
    probabilities, unreadable = model.annotate(inputs, device, listener)
    refuse_unreadable(unreadable)
    result = scores(labels, model.classes[probabilities.argmax(1)], model.classes)
    if unknown := result["unknown_classes"]:
        listener.notice(f"The model has no class {first_few(map(repr, unknown))}, so those rows count as errors.")
    return result


def _read_as_trained(path: Path, given: Layout, model: Model, listener: Listener) -> Examples:
    """Columns keep the roles they had in training, unless the command names others."""
    layout = replace(model.layout, **{role: name for role, name in vars(given).items() if name is not None})
    examples = read(path, layout, listener, model.encoder.column_names)
    if len(given.inputs or ()) == len(model.encoder.column_names) == 1 and isinstance(examples.inputs, pd.DataFrame):
        return replace(examples, inputs=examples.inputs.set_axis(model.encoder.column_names, axis=1))
    return examples
