"""The whole input of a run. Files and Python both come through here, so they follow the same rules."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from halflit.data.column import Column, columns_of
from halflit.data.examples import Examples, Layout
from halflit.data.frames import as_frame, detached, find_column, holds_files
from halflit.data.label_checks import refuse_doubtful_classes, refuse_placeholders
from halflit.data.labels import class_key, class_numbers, label_text
from halflit.data.leaks import without_leaks
from halflit.data.table import chosen_columns
from halflit.errors import InputError, first_few
from halflit.progress import Listener


@dataclass(frozen=True)
class Dataset:
    inputs: Any  # a DataFrame, or an array of vectors or images
    columns: dict[str, Column]  # those of a DataFrame that may be learnt from
    id_column: str | None  # which names the rows
    classes: np.ndarray
    labels: np.ndarray  # each row's class number, or -1
    ids: np.ndarray
    layout: Layout
    validation: tuple[Any, np.ndarray] | None  # more inputs and their class numbers, which are never trained on

    @classmethod
    def of(
        cls, X: Any, y: Any, validation: Any, layout: Layout, listener: Listener, file: Examples | None = None
    ) -> Self:
        """`validation` is another X and y, or None. `file` is what X and y were read from."""
        classes, labels = _numbered(X := detached(X), y, layout, listener)
        if layout.missing_label is None:
            refuse_placeholders(classes, labels[: len(labels) - (file.appended if file else 0)])
        refuse_doubtful_classes(classes, labels)
        layout = replace(layout.knowing(classes), media=None)
        ids, id_column = (file.ids, file.id_column) if file else (np.arange(len(labels)), None)
        if file and all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in classes):  # as numbers are sorted
            order = classes.astype(int).argsort(kind="stable")
            classes, labels = classes[order], np.append(order.argsort(), -1)[labels]
        frame = as_frame(X)
        columns = {} if frame is None else columns_of(frame[chosen_columns("X", frame, layout, None, listener)])
        if frame is not None and not layout.inputs:
            columns = without_leaks(columns, labels, str(layout.label or getattr(y, "name", None) or "label"), listener)
            if len(columns) > 1 and (name := find_column(frame, "id")) and not holds_files(frame[name]):
                id_column = id_column or name
        _announce(classes, labels, listener)
        checks = validation and (
            detached(validation[0]),
            _numbered_like(classes, validation[0], validation[1], layout, listener),
        )
        return cls(X if frame is None else frame, columns, id_column, classes, labels, ids, layout, checks)


def _numbered(X: Any, y: Any, layout: Layout, listener: Listener) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise InputError("Classifier requires y to be passed, but the target y is None.")
    classes, labels = class_numbers(detached(y), layout.missing_label, listener)
    rows = X.shape[0] if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))
    if rows != len(labels):
        raise InputError(f"X has {rows} rows, but y has {len(labels)}. Mark unlabelled rows with None or -1.")
    if not len(classes):
        raise InputError("There are no labels. Label a few rows of each class.")
    return classes, labels


def _numbered_like(classes: np.ndarray, X: Any, y: Any, layout: Layout, listener: Listener) -> np.ndarray:
    own, labels = _numbered(X, y, layout, listener)
    numbers = {class_key(name): number for number, name in enumerate(classes.tolist())}
    if unknown := [name for name in own.tolist() if class_key(name) not in numbers]:
        named, known = (first_few(map(repr, names)) for names in (unknown, classes.tolist()))
        raise InputError(f"The validation labels {named} are not among the classes {known}.")
    return np.array([*(numbers[class_key(name)] for name in own.tolist()), -1])[labels]


def _announce(classes: np.ndarray, labels: np.ndarray, listener: Listener) -> None:
    pool, *counts = np.bincount(labels + 1).tolist()
    tally = list(zip(map(label_text, classes.tolist()), counts, strict=True))
    listed = first_few((f"{name} ({count:,})" for name, count in tally), 20)
    listener.notice(f"{sum(counts):,} labelled and {pool:,} unlabelled rows. Classes: {listed}.")
    if lone := [name for name, count in tally if count == 1]:
        listener.notice(f"Only one label for {first_few(lone)}: expect weak results there, and label more.")
