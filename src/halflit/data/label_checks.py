"""Labels that may be no classes. A wrong guess at these would spoil a run silently, so they stop it."""

import re

import numpy as np
import pandas as pd

from halflit.data.labels import class_key
from halflit.data.numbers import as_numbers
from halflit.errors import InputError

PLACEHOLDERS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-1"}
SELDOM_A_CLASS = re.compile(
    r"nan|<na>|#(ref|value|div/0|num|null)!?|#name\?|to.?do|tbd|(not?|needs?|to|to.be).?label\w*"
)
MAYBE_POOL = re.compile(r"-+|-100|-9{2,}|un(known|sorted|classified|tagged|annotated|supervised)|to.?sort|pool")
SEPARATOR = re.compile(r"[;,|]|(?<=\w{3}) ?[/+&#] ?(?=\w{3})")
FEWEST_MEASUREMENTS = 10


def refuse_placeholders(classes: np.ndarray, labels: np.ndarray) -> None:
    """`NA` is a class only where as many rows are blank, as blanks are then plainly the mark of an unlabelled row."""
    blanks, *counts = np.bincount(labels + 1, minlength=len(classes) + 1).tolist()
    for name, count in zip(map(str, classes), counts, strict=True):
        key = class_key(name)
        is_odd = SELDOM_A_CLASS.fullmatch(key) or (MAYBE_POOL.fullmatch(key) and 2 * count > len(labels))
        if (key in PLACEHOLDERS and count > blanks) or (is_odd and len(classes) > 2):
            raise InputError(
                f"The data has {blanks or 'no'} blank labels, but some are {name!r}. If that marks unlabelled rows, "
                f"add --missing-label={name!r}, or rename such a subfolder to unlabelled. If it is a class, add "
                "--missing-label=''. In Python, that is missing_label."
            )


def refuse_doubtful_classes(classes: np.ndarray, labels: np.ndarray) -> None:
    if len(classes) == 1:
        raise InputError(f"The labels hold only one class, {str(classes[0])!r}. Label rows of at least two.")
    keys = set(map(class_key, classes))
    for name in map(str, classes):
        known = [class_key(part.strip("[] ")) in keys for part in SEPARATOR.split(name)]
        if len(known) > 1 and (all(known) or (any(known) and ";" in name)) and not name.endswith((";", ",")):
            raise InputError(f"The label {name!r} names several classes, and each row takes one label. Choose one.")
        if len(name) > 3 and name.endswith("?") and class_key(name[:-1]) in keys:
            raise InputError(f"The label {name!r} is a doubtful {name[:-1]!r}. Decide it, or leave it blank.")
    if len(classes) >= FEWEST_MEASUREMENTS and np.median(counts := np.bincount(labels[labels >= 0])) <= 2:
        numbers = (numbers := as_numbers(pd.Series(classes.astype(str)))[0])[np.isfinite(numbers)]
        are_many = len(numbers) >= 2 * FEWEST_MEASUREMENTS and (counts == 1).mean() >= 0.8
        are_amounts = (numbers % 1).any() or (are_many and np.ptp(numbers) > 2 * len(numbers))
        if are_amounts and len(numbers) >= 0.9 * len(classes):
            raise InputError(
                f"The labels are numbers that seldom repeat, such as {classes[0]}, so they look like measurements. "
                "halflit does no regression: group them into classes. If they are classes, give them names."
            )
