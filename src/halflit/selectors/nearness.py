"""How much a row resembles the labelled rows, and how much of a pool does."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from halflit.selectors.selector import sample
from halflit.selectors.survey import Survey

ANCHORS = 1024  # at least this many views of labelled rows are compared with, where augmenting can make them
MOST_ANCHORS = 4096
NEAREST = 3
SHRINKAGE = 0.1  # of the within-class covariance, toward a sphere
LOW = 0.25  # few foreign rows score above this quantile of the known rows' scores
MARGIN = 0.05  # of cosine; where the known rows all score alike, a hair less is no evidence


class Measured(NamedTuple):
    scores: Tensor  # higher is nearer
    logits: Tensor


class Nearness:
    """A row's score is its mean cosine to the three nearest labelled rows.

    Vectors are compared as they are. Other inputs are compared by their features, whitened within classes, and against
    augmented copies of the labelled rows.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        known = sample(survey.labelled, MOST_ANCHORS)
        self.as_they_are = survey.inputs(known[:1]).ndim == 2
        owners = known if self.as_they_are else known.repeat(min(math.ceil(ANCHORS / len(known)), 16))
        points = self._locate(owners, augment=True)[0]
        self.centre = (survey.inputs(sample(survey.unlabelled, ANCHORS)) if self.as_they_are else points).mean(0)
        self.whitening = None if self.as_they_are else _whitening(points, survey.labels[owners])
        self.anchors = self._directions(points)

        # What rows of the known classes score, augmented or plain: whichever is lower. None is compared with itself.
        if len(survey.validation) >= len(known):
            self.known_rows, references = len(survey.validation), [self.measure(survey.validation).scores]
        else:
            views = (self.anchors, owners), (self._directions(self._locate(known)[0]), known)
            references = [
                _mean_of_top((rows @ self.anchors.T).masked_fill(ids[:, None] == owners, -1)) for rows, ids in views
            ]
            self.known_rows = len(known)
        self.cut_off = min(min(scores.quantile(LOW), scores.median() - MARGIN) for scores in references)

    def measure(self, rows: Tensor) -> Measured:
        def measure_piece(ids: Tensor) -> tuple[Tensor, Tensor]:
            points, logits = self._locate(ids)
            return _mean_of_top(self._directions(points) @ self.anchors.T), logits

        return Measured(*map(torch.cat, zip(*map(measure_piece, self.survey.pieces(rows)), strict=True)))

    def native_share(self, scores: Tensor) -> float:
        """The estimated share of these rows that belong to the known classes; 1 unless the evidence is clear."""
        share = float((scores >= self.cut_off).float().mean()) / (1 - LOW)
        standard_error = math.sqrt(LOW / (1 - LOW) * (1 / self.known_rows + 1 / len(scores)))
        return 1.0 if share > 0.97 - 2 * standard_error else share

    def _locate(self, rows: Tensor, *, augment: bool = False) -> tuple[Tensor, Tensor]:
        if self.as_they_are:
            return self.survey.inputs(rows), self.survey.observe(rows, teacher=True)[1]
        return self.survey.observe(rows, augment=augment, teacher=True)

    def _directions(self, points: Tensor) -> Tensor:
        points = points - self.centre
        return functional.normalize(points if self.whitening is None else points @ self.whitening)


def _mean_of_top(cosines: Tensor) -> Tensor:
    return cosines.topk(min(NEAREST, cosines.shape[1])).values.mean(1)


def _whitening(points: Tensor, classes: Tensor) -> Tensor:
    members = functional.one_hot(classes).to(points)
    residuals = points - members @ (members.T @ points / members.sum(0).clamp(min=1)[:, None])
    variances, axes = torch.linalg.eigh((residuals.T @ residuals).cpu() / len(points))
    return (axes / (variances.clamp(min=0) + SHRINKAGE * variances.mean() + 1e-12).sqrt()).to(points)
