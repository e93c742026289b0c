"""Labels that may be no classes. A wrong guess at these would spoil a run silently, so they stop it."""

import re

import numpy as np
import pandas as pd

from halflit.data.labels import class_key
from halflit.data.numbers import as_numbers
from halflit.errors import InputError

PLACEHOLDERS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-1"}
# Such a name is as often a class, unless most rows have it.
MAYBE_POOL = re.compile(r"-+|un(known|sorted|classified|tagged|annotated)|not?.?label\w*|to.?(do|label|sort)|tbd|pool")
FEWEST_MEASUREMENTS = 10


def refuse_placeholders(classes: np.ndarray, labels: np.ndarray) -> None:
    """`NA` is a class only where as many rows are blank, as blanks are then plainly the mark of an unlabelled row."""
    blanks, *counts = np.bincount(labels + 1, minlength=len(classes) + 1).tolist()
    for name, count in zip(map(str, classes), counts, strict=True):
        key = class_key(name)
        if count > blanks and (key in PLACEHOLDERS or (MAYBE_POOL.fullmatch(key) and 2 * count > len(labels))):
            raise InputError(
                f"The data has {blanks or 'no'} blank labels, but some are {name!r}. If that marks unlabelled rows, "
                f"add --missing-label={name!r}, or rename such a subfolder to unlabelled. If it is a class, add "
                "--missing-label=''. In Python, that is missing_label."
            )


def refuse_doubtful_classes(classes: np.ndarray, labels: np.ndarray) -> None:
    if len(classes) == 1:
        raise InputError(f"The labels hold only one class, {str(classes[0])!r}. Label rows of at least two.")
    parts = {str(name): [class_key(part.strip("[] ")) for part in re.split("[;,|]", str(name))] for name in classes}
    singles = {own[0] for own in parts.values() if len(own) == 1}
    for name, own in parts.items():
        if len(set(own)) > 1 and singles.issuperset(own):
            raise InputError(f"The label {name!r} names several classes, and each row takes one label. Choose one.")
    if len(classes) >= FEWEST_MEASUREMENTS and (np.bincount(labels[labels >= 0]) == 1).mean() >= 0.8:
        numbers = as_numbers(pd.Series(list(parts)))[0]
        if np.isfinite(numbers).all() and ((numbers % 1).any() or np.ptp(numbers) > 2 * len(numbers)):
            raise InputError(
                f"The labels are numbers that seldom repeat, such as {classes[0]}, so they look like measurements. "
                "halflit does no regression: group them into classes. If they are classes, give them names."
            )
