"""Which classes are weak, and which are taken for each other."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from halflit.analysis.sample import shuffled
from halflit.runs import Run

POOL_SAMPLE = 10_000
TORN = 0.5  # a row is torn between two classes when the second is at least this likely, relative to the first
MOST_PAIRS = 8


class Standing(NamedTuple):
    name: str
    labels: int
    scored: float | None  # recall on the test or validation rows
    right: int  # of the `checked` labels
    checked: int
    confidence: float | None  # the mean, over the unlabelled rows that were given the class
    rival: str | None  # the class that it is most often confused with
    given: int  # unlabelled rows

    @property
    def strength(self) -> tuple[float, float]:
        """By the best evidence that there is."""
        measures = self.scored, self.right / self.checked if self.checked else None, self.confidence
        return next((value for value in measures if value is not None), 0), self.confidence or 0


class Classes(NamedTuple):
    standings: list[Standing]  # weakest first
    pairs: list[tuple[str, str, int]]  # most confused first
    held_out: bool  # whether the pairs count mistakes on held-out labels, or else torn rows of the pool
    among: int  # the rows that they were counted in


def compare_classes(run: Run, recall: dict[str, float]) -> Classes:
    """`recall` is by class, on test or validation rows."""
    assessment, names, pool = run.assessment, run.names, run.pool
    answers, guesses = run.labels[assessment.checked], assessment.held_out.argmax(1)
    if held_out := len(answers) > 0:
        among, wrong = len(answers), answers != guesses
        pairs = Counter(zip(answers[wrong].tolist(), guesses[wrong].tolist(), strict=True)).most_common()
    else:
        sample = shuffled(pool, POOL_SAMPLE)
        among, pairs = len(sample), _torn(run, sample).most_common()
    rivals: dict[int, str] = {}
    for (first, second), _ in pairs:
        rivals.setdefault(first, names[second])
        if not held_out:
            rivals.setdefault(second, names[first])

    def tally(numbers: np.ndarray, weights: np.ndarray | None = None) -> list:
        return np.bincount(numbers, weights, len(names)).tolist()

    labels, right, checked = map(tally, (run.labels[run.labelled], answers[answers == guesses], answers))
    given, confidence = tally(run.predicted[pool]), tally(run.predicted[pool], run.confidence[pool])
    standings = [
        Standing(
            name,
            labels[number],
            recall.get(name),
            right[number],
            checked[number],
            confidence[number] / given[number] if given[number] else None,
            rivals.get(number),
            given[number],
        )
        for number, name in enumerate(names)
    ]
    named = [(names[first], names[second], count) for (first, second), count in pairs[:MOST_PAIRS]]
    return Classes(sorted(standings, key=lambda standing: standing.strength), named, held_out, among)


def _torn(run: Run, rows: np.ndarray) -> Counter[tuple[int, int]]:
    others = run.probabilities[rows]
    others[np.arange(len(rows)), run.predicted[rows]] = -1
    second, probability = others.argmax(1), others.max(1)
    pairs = np.sort(np.column_stack([run.predicted[rows], second]))
    return Counter(map(tuple, pairs[probability >= TORN * run.confidence[rows]].tolist()))
