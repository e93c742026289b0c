"""The map: a sample of the rows, placed by the features that the model's last layer reads."""

from typing import NamedTuple

import numpy as np
import torch

from halflit.data.examples import take_rows
from halflit.encoders.trainable import Trainable
from halflit.errors import InputError
from halflit.hardware import choose_device
from halflit.networks import WideResNet, features_and_logits
from halflit.progress import SILENT
from halflit.randomness import seeded
from halflit.report.effort import affordable
from halflit.report.evidence import Evidence, shuffled
from halflit.report.projection import project
from halflit.training import Pool
from halflit.training.inference import chunks, evaluating

ROWS, WIDE_ROWS, TUNED_ROWS, FEWEST = 500, 100, 40, 20  # the larger the network, the fewer
EFFORT = 0.5  # seconds, to encode them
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


def draw_map(evidence: Evidence) -> Scatter | None:
    rows = _sample(evidence)
    try:
        features = _features(evidence, rows)
    except InputError:  # a sample can fail a check that its whole column passed, and the run is still good
        return None
    dots = []
    for row, (x, y) in zip(rows, (4 + 92 * project(features)).tolist(), strict=True):
        label = evidence.labels[row]
        role = "labelled" if label >= 0 else "foreign" if evidence.is_foreign[row] else "predicted"
        number = int(label if label >= 0 else evidence.predicted[row])
        dots.append(Dot(round(x, 1), round(y, 1), str(evidence.examples.ids[row]), number, role))
    return Scatter(sorted(dots, key=lambda dot: dot.role == "labelled"), _place_names(dots, evidence.names))


def _sample(evidence: Evidence) -> np.ndarray:
    model = evidence.classifier.model_
    most = WIDE_ROWS if isinstance(model.architecture, WideResNet) else ROWS
    most = TUNED_ROWS if isinstance(model.encoder, Trainable) else most
    labelled = shuffled(evidence.labelled, max(most // 5, most - len(evidence.pool)))
    rows = np.concatenate([labelled, shuffled(evidence.pool, most - len(labelled))])
    return affordable(evidence.examples.inputs, shuffled(rows, most), EFFORT, FEWEST)


@torch.no_grad()
def _features(evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    model, device = evidence.classifier.model_, choose_device(evidence.classifier.device)
    with seeded(0, device), evaluating(model.network):  # loading a pretrained model may draw weights
        pool = Pool(model.encoder.encode(take_rows(evidence.examples.inputs, rows), SILENT, device).rows).to(device)
        pieces = chunks(pool, torch.arange(len(pool), device=device))
        features = torch.cat([features_and_logits(model.network, pool.fetch(ids))[0] for ids in pieces])
    return torch.nn.functional.normalize(features.float()).cpu().numpy()  # a length mostly tells confidence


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
