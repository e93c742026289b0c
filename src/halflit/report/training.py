"""What training and selection did, ready to draw."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

CURVES = {
    "labelled_loss": "Loss on labelled rows",
    "unlabelled_loss": "Loss on unlabelled rows",
    "used": "Share of unlabelled rows in that loss",
}
MOST_ROUNDS = 12


class Curve(NamedTuple):
    title: str
    points: str  # for an SVG polyline, from 0 to 100 each way
    low: float
    high: float
    last: float
    steps: int


class RoundLine(NamedTuple):
    step: int
    rows: int
    seconds: float
    largest: str  # the class that it drew most
    share: float  # of that class
    absent: int  # classes that it did not draw


class Mix(NamedTuple):
    titles: list[str]
    lines: list[tuple[str, list[float]]]  # each class, commonest first, with its share under each title
    largest: float


def curves(summary: dict[str, Any]) -> list[Curve]:
    steps, found = np.array(summary["curves"]["step"]), []
    for name, title in CURVES.items():
        values = np.nan_to_num(summary["curves"][name], posinf=0, neginf=0)
        if not len(steps) or (name != "labelled_loss" and summary["settings"]["method"] == "supervised"):
            continue
        low, high = min(values.min(), 0), 1 if name == "used" else max(values.max(), 0) or 1
        places = zip(100 * steps / steps[-1], 100 * (high - values) / (high - low), strict=True)
        points = [f"{x:.1f},{y:.1f}" for x, y in places]
        # The last point comes twice, so that a run of one step shows a dot.
        found.append(Curve(title, " ".join([*points, points[-1]]), low, high, values[-1], int(steps[-1])))
    return found


def rounds(summary: dict[str, Any]) -> list[RoundLine]:
    """Evenly spaced ones, with the first and the last."""
    every, found = summary["rounds"], []
    for place in np.linspace(0, len(every) - 1, min(len(every), MOST_ROUNDS)).round().astype(int):
        done = every[place]
        counts = Counter(done["classes"])
        (largest, count), absent = counts.most_common(1)[0], list(counts.values()).count(0)
        found.append(
            RoundLine(done["step"], done["rows"], done["seconds"], largest, count / (counts.total() or 1), absent)
        )
    return found


def class_mix(summary: dict[str, Any], estimated: np.ndarray | None) -> Mix:
    names, predicted = list(summary["labels"]), summary["diagnostics"]["predicted"]
    tallies = {
        "Labels": summary["labels"],
        "Pool, as predicted": predicted,
        "Pool, as estimated": {} if estimated is None else dict(zip(names, estimated.tolist(), strict=True)),
        "Last selection": summary["rounds"][-1]["classes"] if summary["rounds"] else {},
    }
    totals = {title: total for title, tally in tallies.items() if (total := sum(tally.values()))}
    lines = [
        (name, [tallies[title].get(name, 0) / total for title, total in totals.items()])
        for name in sorted(names, key=lambda name: -predicted.get(name, 0))
    ]
    return Mix(list(totals), lines, max(max(shares) for _, shares in lines))
