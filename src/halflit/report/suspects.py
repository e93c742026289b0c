"""The rows that a person should look at first."""

from typing import Any, NamedTuple

import numpy as np

from halflit.data.examples import take_rows
from halflit.report.previews import Preview, previews
from halflit.runs import Run

SHOWN = 12  # rows in each list
DOUBT = 3  # how many times likelier than its label another class must be


class Suspect(NamedTuple):
    id: str
    preview: Preview
    label: str | None
    guesses: list[tuple[str, float]]  # classes and their probabilities


class Suspects(NamedTuple):
    unsure: list[Suspect]
    mislabelled: list[Suspect]
    doubted: int  # all the labels that look wrong, shown or not
    foreign: list[Suspect]


def find_suspects(run: Run, inputs: Any) -> Suspects:
    probabilities, foreign = run.probabilities, run.foreign
    native = run.pool[~run.is_foreign[run.pool]]  # a label for a foreign row would teach nothing
    unsure = native[run.confidence[native].argsort(kind="stable")[:SHOWN]]
    strange = foreign.rows[: min(foreign.flagged or SHOWN, SHOWN)]
    doubted, opinions = _doubted(run)
    return Suspects(
        _describe(run, inputs, unsure, probabilities[unsure], guesses=2),
        _describe(run, inputs, doubted[:SHOWN], opinions, guesses=1),
        len(doubted),
        _describe(run, inputs, strange, probabilities[strange], guesses=1),
    )


def _doubted(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Labelled rows that look more like another class, worst first, and their probabilities."""
    rows, assessment = run.labelled, run.assessment
    opinions = run.probabilities[rows]  # the network has seen these labels, and seldom disagrees
    opinions[rows.searchsorted(assessment.checked)] = assessment.held_out
    own, best = opinions[np.arange(len(rows)), run.labels[rows]], opinions.max(1)
    order = (own - best).argsort(kind="stable")
    order = order[((best >= 0.5) & (best >= DOUBT * own))[order]]
    return rows[order], opinions[order]


def _describe(run: Run, inputs: Any, rows: np.ndarray, probabilities: np.ndarray, guesses: int) -> list[Suspect]:
    if not len(rows):
        return []
    names, shown = run.names, previews(take_rows(inputs, rows), run.model.encoder)
    return [
        Suspect(
            str(run.ids[row]),
            preview,
            names[run.labels[row]] if run.labels[row] >= 0 else None,
            [(names[number], float(own[number])) for number in (-own).argsort(kind="stable")[:guesses]],
        )
        for row, preview, own in zip(rows, shown, probabilities, strict=False)
    ]
