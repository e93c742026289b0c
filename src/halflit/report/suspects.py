"""The rows that a person should look at first."""

from typing import NamedTuple

import numpy as np

from halflit.report.effort import affordable
from halflit.report.evidence import Evidence
from halflit.report.previews import Preview, previews

SHOWN, FEWEST = 12, 3  # rows in each list; fewer where the files are large
EFFORT = 0.2  # seconds, for each list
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


def find_suspects(evidence: Evidence) -> Suspects:
    classifier = evidence.classifier
    probabilities, foreign = classifier.label_distributions_, classifier.foreign_
    native = evidence.pool[~evidence.is_foreign[evidence.pool]]  # a label for a foreign row would teach nothing
    unsure = native[evidence.confidence[native].argsort(kind="stable")[:SHOWN]]
    strange = foreign.rows[: min(foreign.flagged or SHOWN, SHOWN)]
    doubted, opinions = _doubted(evidence)
    return Suspects(
        _describe(evidence, unsure, probabilities[unsure], guesses=2),
        _describe(evidence, doubted[:SHOWN], opinions, guesses=1),
        len(doubted),
        _describe(evidence, strange, probabilities[strange], guesses=1),
    )


def _doubted(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Labelled rows that look more like another class, worst first, and their probabilities."""
    rows, assessment = evidence.labelled, evidence.classifier.assessment_
    opinions = evidence.classifier.label_distributions_[rows]  # the network has seen these labels, and seldom disagrees
    opinions[rows.searchsorted(assessment.checked)] = assessment.held_out
    own, best = opinions[np.arange(len(rows)), evidence.labels[rows]], opinions.max(1)
    order = (own - best).argsort(kind="stable")
    order = order[((best >= 0.5) & (best >= DOUBT * own))[order]]
    return rows[order], opinions[order]


def _describe(evidence: Evidence, rows: np.ndarray, probabilities: np.ndarray, guesses: int) -> list[Suspect]:
    if not len(rows):
        return []
    names, examples = evidence.names, evidence.examples
    rows = affordable(examples.inputs, rows, EFFORT, FEWEST)
    shown = previews(examples.take(rows).inputs, evidence.classifier.model_.encoder)
    return [
        Suspect(
            str(examples.ids[row]),
            preview,
            names[evidence.labels[row]] if evidence.labels[row] >= 0 else None,
            [(names[number], float(own[number])) for number in (-own).argsort(kind="stable")[:guesses]],
        )
        for row, preview, own in zip(rows, shown, probabilities, strict=False)
    ]
