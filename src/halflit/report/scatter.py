"""The map: a sample of the rows, placed by the features that the model's last layer reads."""

from typing import NamedTuple

import numpy as np

from halflit.report.projection import project
from halflit.runs import Run

MOST_NAMES, NAME_LENGTH = 24, 16
LETTER, LINE = 2.2, 4.5  # the size of a name on a phone, in percent of the map


class Dot(NamedTuple):
    x: float  # in percent
    y: float
    id: str
    number: int  # of its label, or else its predicted class
    role: str  # labelled, predicted or foreign


class Scatter(NamedTuple):
    dots: list[Dot]
    names: list[Dot]  # where to write a class's name


def draw_map(run: Run) -> Scatter:
    rows, features = run.sample
    dots = []
    for row, (x, y) in zip(rows, (4 + 92 * project(features)).tolist(), strict=True):
        label = run.labels[row]
        role = "labelled" if label >= 0 else "foreign" if run.is_foreign[row] else "predicted"
        number = int(label if label >= 0 else run.predicted[row])
        dots.append(Dot(round(x, 1), round(y, 1), str(run.ids[row]), number, role))
    return Scatter(sorted(dots, key=lambda dot: dot.role == "labelled"), _place_names(dots, run.names))


def _place_names(dots: list[Dot], names: list[str]) -> list[Dot]:
    """At the most central dot of each class, largest class first, wherever no earlier name is in the way."""
    native = [dot for dot in dots if dot.role != "foreign"]
    groups = [[dot for dot in native if dot.number == number] for number in sorted({dot.number for dot in native})]
    placed: list[tuple[Dot, float]] = []
    for group in sorted(groups, key=len, reverse=True):
        points = np.array([(dot.x, dot.y) for dot in group])
        centre = group[np.linalg.norm(points[:, None] - points, axis=2).sum(1).argmin()]
        half = LETTER * (min(len(names[centre.number]), NAME_LENGTH) + 1) / 2
        centre = centre._replace(x=round(min(max(centre.x, half), 100 - half), 1))
        if all(abs(centre.x - other.x) > half + reach or abs(centre.y - other.y) > LINE for other, reach in placed):
            placed.append((centre, half))
    return [dot for dot, _ in placed[:MOST_NAMES]]
