"""Columns of a training table that give the label away."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from halflit.data.examples import Examples
from halflit.data.frames import holds_files, is_blank, name_key
from halflit.data.labels import label_text, spelling_key
from halflit.data.numbers import texts
from halflit.errors import first_few
from halflit.progress import Listener

FEWEST_UNLABELLED = 10  # fewer cells than this may all be blank by chance


def without_leaks(examples: Examples, label: str, listener: Listener) -> Examples:
    table, labelled = examples.inputs, examples.is_labelled
    if not isinstance(table, pd.DataFrame) or not labelled.any():
        return examples
    classes = examples.labels[labelled]
    found = {
        "they repeat the label": [
            name for name in table if _is_named_after(name, label) and _pairs_off(table[name][labelled], classes)
        ],
        "only labelled rows fill them in": [
            name
            for name in table
            if (~labelled).sum() >= FEWEST_UNLABELLED
            and (blank := is_blank(table[name]))[~labelled].all()
            and not blank.all()
        ],
    }
    for why, names in found.items():
        names = [name for name in names if name in table and not holds_files(table[name])]
        if 0 < len(names) < table.shape[1]:
            listener.notice(f"Columns left out, as {why}: {first_few(names)}. Naming them in --columns keeps them.")
            table = table.drop(columns=names)
    return replace(examples, inputs=table)


def _is_named_after(name: str, label: str) -> bool:
    """As `label_text` is after `label`, or the other way round."""
    own, other = (set(name_key(text).split()) for text in (name, label))
    return bool(own) and (own <= other or other <= own)


def _pairs_off(cells: pd.Series, classes: Iterable[str]) -> bool:
    """Whether each class has one value, and each value one class. With one row a class, any column would."""
    pairs = {
        (spelling_key(label_text(cell) or ""), name) for cell, name in set(zip(texts(cells), classes, strict=True))
    }
    return len(cells) > len(pairs) == len(dict(pairs)) == len({name for _, name in pairs}) > 1
