"""Using a saved model on new files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from halflit.analysis.overlap import row_keys
from halflit.data import Examples, Layout, read
from halflit.data.frames import NAMELESS
from halflit.data.labels import class_key
from halflit.data.media import name_skipped, refuse_unreadable
from halflit.data.reading import Role
from halflit.encoders import Table
from halflit.errors import InputError, first_few
from halflit.progress import Listener
from halflit.report.predictions import prediction_table
from halflit.report.scores import scores
from halflit.report.tables import check_destination, write_table
from halflit.runs import Model
from halflit.runs.run import trained_on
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
    check_destination(out, overwrite, [data])
    model = Model.load(run, encoder)
    examples = _read_as_trained(data, layout, model, "new", listener)
    predictions = model.annotate(examples.inputs, choose_device(device), listener)
    name_skipped(predictions.unreadable, listener)
    write_table(prediction_table(examples.ids, model.classes, predictions, probabilities=probabilities), out)
    return len(examples)


def evaluate(
    run: Path, data: Path, *, layout: Layout, device: str, encoder: str | None, listener: Listener
) -> dict[str, Any]:
    model = Model.load(run, encoder)
    labelled = _read_as_trained(data, layout, model, "scored", listener).labelled()
    if set(map(class_key, model.classes)).isdisjoint(map(class_key, set(labelled.labels))):
        known = first_few(map(repr, model.classes.tolist()))
        raise InputError(f"No label in {data} is among the model's classes, {known}. Its labels may be hidden.")
    result = score(model, trained_on(run), labelled.inputs, labelled.labels, choose_device(device), listener)
    if not result:
        raise InputError(f"The model was trained on every labelled row of {data}. Give rows that it has not seen.")
    if result["trained_on"]:
        listener.notice(f"The model was trained on {result['trained_on']:,} of the rows, so they are left out.")
    return result


def score(
    model: Model, trained: np.ndarray, inputs: Any, labels: np.ndarray, device: torch.device, listener: Listener
) -> dict[str, Any] | None:
    """On the rows whose hash is not among those `trained` on. None if there are none."""
    keys: list[np.ndarray] = []
    probabilities, unreadable = model.annotate(inputs, device, listener, lambda rows: keys.append(row_keys([rows])))
    refuse_unreadable(unreadable)
    if not (is_new := ~np.isin(np.concatenate(keys), trained)).any():
        return None
    result = scores(labels[is_new], model.classes[probabilities.argmax(1)[is_new]], model.classes)
    result["trained_on"] = int((~is_new).sum())
    if unknown := result["unknown_classes"]:
        listener.notice(f"The model has no class {first_few(map(repr, unknown))}, so those rows count as errors.")
    return result


def _read_as_trained(path: Path, given: Layout, model: Model, role: Role, listener: Listener) -> Examples:
    """Columns keep the roles they had in training, unless the command names others."""
    layout = replace(model.layout, **{role: name for role, name in vars(given).items() if name is not None})
    columns = model.encoder.columns if isinstance(model.encoder, Table) else []
    words = [column.name for column in columns if column.kind != "number"]
    examples = read(path, layout, listener, model.encoder.column_names or [NAMELESS], words, role)
    if len(given.inputs or ()) == len(model.encoder.column_names) == 1 and isinstance(examples.inputs, pd.DataFrame):
        return replace(examples, inputs=examples.inputs.set_axis(model.encoder.column_names, axis=1))
    return examples
