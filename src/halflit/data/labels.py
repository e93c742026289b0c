"""Labels as people type them, to classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from halflit.data import limits
from halflit.data.frames import objects
from halflit.errors import InputError, first_few
from halflit.progress import SILENT, Listener

UNLABELLED = re.compile(r"[\W_]*un\W?labell?ed.*|unsup")


def label_text(value: Any) -> str | None:
    """A cell as a class name, or None where it is blank. `1.0` is `1`, and `007` stays as typed."""
    if value is None or value != value:
        return None
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return re.sub(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0+$", r"\1\2", unicodedata.normalize("NFC", text).strip()) or None


def spelling_key(label: str) -> str:
    """Equal for two spellings of one class. Single letters keep their case."""
    return label if len(label) == 1 else " ".join(label.casefold().split())


def class_key(label: Any) -> str:
    """Equal for all labels of one class, whatever their type."""
    return spelling_key(_bare(label_text(label) or ""))


def typed_labels(cells: np.ndarray, missing_label: str | None) -> np.ndarray:
    """A file's cells as text, and None for unlabelled rows."""
    rows, distinct = pd.factorize(cells)
    texts = [label_text(cell) if _is_class(class_key(cell), missing_label) else None for cell in distinct]
    return objects([*texts, None])[rows]


def class_numbers(y: Any, missing_label: Any = None, listener: Listener = SILENT) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, each under its most common spelling, and each row's class number, or -1."""
    from sklearn.utils import column_or_1d  # each process that decodes images imports this package

    y = y.tolist() if np.ma.isMaskedArray(y) else y  # which gives None for what is masked
    values = np.asarray(y) if hasattr(y, "__array__") else np.array(y, dtype=object)
    values = column_or_1d(values, warn=True) if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise InputError(f"y must hold one label for each row, not an array of shape {values.shape}.")
    if values.dtype.kind in "OS":
        values = objects([None if value is None else _plain(value) for value in values])
    numbers, distinct = pd.factorize(values)  # None and NaN become -1
    blanks, *counts = np.bincount(numbers + 1, minlength=1).tolist()
    top = np.iinfo(values.dtype).max if values.dtype.kind == "u" and missing_label is None else None
    if top and top in distinct and len(distinct) > 2 and top - 1 not in distinct:
        raise InputError(
            f"Some labels are {top}, which is -1 as {values.dtype}. If that marks unlabelled rows, add "
            f"--missing-label={top}. If it is a class, add --missing-label=''. In Python, that is missing_label."
        )
    spellings: dict[str, Counter[Any]] = defaultdict(Counter)
    keys = [class_key(value) for value in distinct.tolist()]
    if not blanks and "" not in keys and missing_label != "":  # then the number -1 marks them, as in scikit-learn
        keys = ["" if value == -1 else key for key, value in zip(keys, distinct.tolist(), strict=True)]
    for key, value, count in zip(keys, distinct.tolist(), counts, strict=True):
        if _is_class(key, missing_label):
            spellings[key][value] = count
    found = [value for counter in spellings.values() for value in counter]
    if len({isinstance(value, str) for value in found}) > 1:
        raise InputError(f"y mixes text and numbers: {first_few(map(repr, found))}. Use one or the other.")
    if any(isinstance(value, float) and not value.is_integer() for value in found):
        raise InputError("y holds continuous values, not classes. Use whole numbers or text.")
    cure = "Check that the labels are classes, and not ids or measurements."
    limits.require_within(limits.CLASSES, len(spellings), "The data", "classes", cure)
    classes, ranks = np.unique([_class_name(counter, listener) for counter in spellings.values()], return_inverse=True)
    number_of = dict(zip(spellings, ranks.tolist(), strict=True))
    return classes, np.array([number_of.get(key, -1) for key in [*keys, ""]])[numbers]


def _class_name(spellings: Counter[Any], listener: Listener) -> Any:
    """A label that is always given in one way stays as it is, so that predictions equal it."""
    if len(spellings) == 1:
        return next(iter(spellings))
    texts: Counter[str | None] = Counter()
    for value, count in spellings.items():
        texts[label_text(value)] += count
    name = max(texts, key=lambda text: (text == _bare(text or ""), texts[text]))
    if len(texts) > 1:
        listener.warn(f"The labels {first_few(map(repr, texts))} are read as one class, {name!r}.")
    return name


def _plain(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _is_class(key: str, missing_label: Any) -> bool:
    return key not in ("", class_key(missing_label)) and not UNLABELLED.fullmatch(key)


def _bare(text: str) -> str:
    """Without quotes or a list around it, a spreadsheet's apostrophe before it, or a stop after it."""
    text = re.sub(r"^(['\"])(.+)\1$", r"\2", re.sub(r"""^\[(['"][^,]+['"])\]$""", r"\1", text))
    return re.sub(r"^'(?=.)|(?<=\w)[.,;]$|(?<=\w{3})!$|[\u200b\ufeff]", "", text)


def hide_labels(labels: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Class numbers with all but `per_class` rows of each class, drawn at random, set to -1."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    kept = shuffled[pd.Series(labels[shuffled]).groupby(labels[shuffled]).cumcount() < per_class]
    hidden = np.full_like(labels, -1)
    hidden[kept] = labels[kept]
    return hidden
