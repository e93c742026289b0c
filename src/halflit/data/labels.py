"""Labels as people type them, to classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from halflit.data import limits
from halflit.data.examples import Examples
from halflit.data.frames import objects
from halflit.errors import InputError, first_few
from halflit.progress import Listener

PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-1"}


def label_text(value: Any) -> str | None:
    """A cell as a class name, or None where it is blank. `1.0` is `1`, and `007` stays as typed."""
    if value is None or value != value:
        return None
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return re.sub(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0+$", r"\1\2", unicodedata.normalize("NFC", text).strip()) or None


def spelling_key(label: str) -> str:
    """Equal for two spellings of one class. Single letters keep their case."""
    return label if len(label) == 1 else " ".join(label.casefold().split())


def clean_labels(cells: Iterable[Any], missing_label: str | None, listener: Listener) -> np.ndarray:
    """Each class under its most common spelling, and None for unlabelled rows."""
    cells = list(cells)
    missing = label_text(missing_label)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys = {}
    for cell, count in Counter(cells).items():
        if (text := label_text(cell)) and not (missing and spelling_key(text) == spelling_key(missing)):
            keys[cell] = spelling_key(text)
            spellings[keys[cell]][text] += count
    names = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
    for key, counts in spellings.items():
        if len(counts) > 1:
            listener.notice(f"The labels {first_few(map(repr, counts))} are read as one class, {names[key]!r}.")
    return objects([names[keys[cell]] if cell in keys else None for cell in cells])


def refuse_placeholders(examples: Examples) -> None:
    """With no blank labels, `NA` may be a class or may mark the unlabelled rows."""
    if examples.is_labelled.all() and (found := sorted(x for x in set(examples.labels) if x.lower() in PLACEHOLDERS)):
        raise InputError(
            f"{examples.source} has no blank labels, but some are {found[0]!r}. If that marks unlabelled rows, "
            f"add --missing-label={found[0]!r}. If it is a class, add --missing-label=''."
        )


def class_numbers(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes of an estimator's `y`, and each row's class number, or -1."""
    from sklearn.utils import column_or_1d  # each process that decodes images imports this package

    values = np.asarray(y) if hasattr(y, "__array__") else np.array(y, dtype=object)
    values = column_or_1d(values, warn=True) if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise InputError(f"y must hold one label for each row, not an array of shape {values.shape}.")
    if values.dtype.kind in "OS":
        values = objects([None if value is None else _plain(value) for value in values])
    numbers, distinct = pd.factorize(values)  # None and NaN become -1
    known = [not _marks_unlabelled(value) for value in distinct]
    holds_objects = isinstance(y, np.ndarray) and y.dtype == object  # the one form that no conversion to text gives
    if not holds_objects and all(known) and (numbers >= 0).all() and "-1" in distinct.tolist():
        raise InputError("y is text in which -1 has become '-1'. Mark unlabelled rows with None or ''.")
    names = distinct[np.array(known, dtype=bool)].tolist()
    if len({isinstance(name, str) for name in names}) > 1:
        raise InputError(f"y mixes text and numbers: {first_few(map(repr, names))}. Use one or the other.")
    if any(isinstance(name, float) and not name.is_integer() for name in names):
        raise InputError("y holds continuous values, not classes. Use whole numbers or text.")
    cure = "Check that the labels are classes, and not ids or measurements."
    limits.require_within(limits.CLASSES, len(names), "The data", "classes", cure)
    classes, ranks = np.unique(names, return_inverse=True)
    renumbered = np.full(len(distinct) + 1, -1)
    renumbered[np.flatnonzero(known)] = ranks
    return classes, renumbered[numbers]


def _plain(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _marks_unlabelled(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else isinstance(value, Real) and value == -1


def hide_labels(labels: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Class numbers with all but `per_class` rows of each class, drawn at random, set to -1."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    kept = shuffled[pd.Series(labels[shuffled]).groupby(labels[shuffled]).cumcount() < per_class]
    hidden = np.full_like(labels, -1)
    hidden[kept] = labels[kept]
    return hidden
