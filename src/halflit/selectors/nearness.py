"""How much a row resembles the labelled rows, and how much of a pool does."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from halflit.neighbours.search import most_similar, nearest, nearest_neighbours
from halflit.selectors.selector import sample
from halflit.selectors.survey import Survey

ANCHORS = 1024  # at least this many views of labelled rows are compared with, where augmenting can make them
MOST_ANCHORS = 2048
NEAREST = 3
FEWEST_ROWS = 30  # for any verdict on a pool
SHRINKAGE = 0.1  # of the within-class covariance, toward a sphere
LOW = 0.25  # few foreign rows score above this quantile of the known rows' scores
FILLS = 0.45  # of the pool, among four classes or more
TWIN = 0.98  # the cosine above which two labelled rows count as one
CLUMPED, DRIFTED = 2.0, 3.0  # times what chance gives, beyond which the labelled rows are no fair draw
FEW_LABELS = 200  # fewer can be unusual by chance, and too few to show it
APART = 0.3  # of the links between neighbours that a random split would cut
THUMBNAIL = 16  # pixels a side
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
        self.known = sample(survey.labelled, MOST_ANCHORS)
        self.as_they_are = are_vectors(survey)
        self.copies = 1 if self.as_they_are else min(math.ceil(ANCHORS / len(self.known)), 16)
        owners = self.known.repeat(self.copies)
        points = self._points(owners, augment=True)
        self.centre = (survey.inputs(sample(survey.unlabelled, ANCHORS)) if self.as_they_are else points).mean(0)
        self.whitening = None if self.as_they_are else _whitening(points, survey.labels[owners])
        self.anchors = self._directions(points)

    def scores(self, rows: Tensor) -> Tensor:
        return torch.cat([self._score(self._points(ids)) for ids in self.survey.pieces(rows)])

    def measure(self, rows: Tensor) -> Measured:
        """Scores and logits, from one forward pass."""

        def measure_piece(ids: Tensor) -> tuple[Tensor, Tensor]:
            features, logits = self.survey.observe(ids, teacher=True)
            return self._score(self.survey.inputs(ids) if self.as_they_are else features), logits

        return Measured(*map(torch.cat, zip(*map(measure_piece, self.survey.pieces(rows)), strict=True)))

    def native_share(self, scores: Tensor) -> float:
        """The estimated share of these rows that belong to the known classes; 1 unless the evidence is clear."""
        share = clear_share(scores, self._cut_off(), len(self.known))
        is_false_alarm = share < 1 and (self._labels_explain(share) if self.as_they_are else self._pixels_agree())
        return 1.0 if is_false_alarm else share

    def _pixels_agree(self) -> bool:
        """A network that has memorised its labels finds every other image strange. Pixels have memorised nothing."""
        if self.survey.inputs(self.known[:1]).ndim != 4:
            return False
        known, some = map(self._thumbnails, (self.known, sample(self.survey.unlabelled, MOST_ANCHORS)))
        known, some = (functional.normalize(rows - some.mean(0)) for rows in (known, some))
        own, theirs = (_mean_cosine(rows, known, rows @ known.T > TWIN) for rows in (known, some))
        nearer = float((own[:, None] > theirs).float().mean())  # Mann and Whitney's statistic
        return nearer < 0.5 + 2 * math.sqrt((1 / len(own) + 1 / len(theirs)) / 12)

    def _thumbnails(self, rows: Tensor) -> Tensor:
        pieces = (
            functional.adaptive_avg_pool2d(self.survey.inputs(ids).cpu(), THUMBNAIL) for ids in self.survey.pieces(rows)
        )
        return torch.cat(list(pieces)).flatten(1)

    def _labels_explain(self, share: float) -> bool:
        """Whether vectors could score low with none foreign, because the labelled rows stand for the pool badly."""
        known, some = (self.survey.inputs(rows) for rows in (self.known, sample(self.survey.unlabelled, MOST_ANCHORS)))
        classes = self.survey.labels[self.known]
        counts, scores = classes.bincount(), self._score(some)
        native = scores >= scores.quantile(1 - share)
        return (
            bool((counts == 1).any() and counts.max() > 1)  # a class with one label has too few anchors to score well
            or _one_class_fills(known, classes, some)
            or _are_unusual(known, some[native])
            or (len(known) < FEW_LABELS and not _stand_apart(some, native))
        )

    def _cut_off(self) -> Tensor:
        """A low score for a row of a known class: the lowest that plain, augmented or validation rows suggest."""
        plain = self._directions(self._points(self.known))
        # A labelled row is compared neither with itself nor with its duplicates.
        twins = (plain @ plain.T > TWIN).fill_diagonal_(True).repeat(1, self.copies)
        references = [
            _mean_cosine(plain, self.anchors, twins),
            _mean_cosine(self.anchors, self.anchors, twins.repeat(self.copies, 1)),
        ]
        if len(self.survey.validation):
            references.append(self.scores(self.survey.validation))
        return torch.stack([scores.quantile(LOW).minimum(scores.median() - MARGIN) for scores in references]).min()

    def _score(self, points: Tensor) -> Tensor:
        return _mean_cosine(self._directions(points), self.anchors)

    def _points(self, rows: Tensor, *, augment: bool = False) -> Tensor:
        if self.as_they_are:
            return self.survey.inputs(rows)
        return self.survey.observe(rows, augment=augment, teacher=True)[0]

    def _directions(self, points: Tensor) -> Tensor:
        points = points - self.centre
        return functional.normalize(points if self.whitening is None else points @ self.whitening)


def are_vectors(survey: Survey) -> bool:
    first = survey.inputs(survey.labelled[:1])
    return first.ndim == 2 and first.is_floating_point()


def clear_share(scores: Tensor, cut_off: Tensor, natives: int) -> float:
    """The native share of these rows, where `LOW` of some known `natives` fall below `cut_off`; 1 if it is unclear."""
    share = float((scores >= cut_off).float().mean()) / (1 - LOW)
    standard_error = math.sqrt(LOW / (1 - LOW) * (1 / natives + 1 / len(scores)))
    return share if share <= 0.97 - 2 * standard_error and len(scores) >= FEWEST_ROWS else 1.0


def _one_class_fills(known: Tensor, classes: Tensor, pool: Tensor) -> bool:
    """Such a class sits at the pool's centre, so its rows point in all directions and score low, as if foreign."""
    members = functional.one_hot(classes).to(known)
    toward_classes = functional.normalize(members.T @ (known - known.mean(0)))
    leanings = (pool - known.mean(0)) @ toward_classes.T
    return bool(leanings.argmax(1).bincount().max() > FILLS * len(pool) * max(1, 3.5 / members.shape[1]))


def _are_unusual(known: Tensor, natives: Tensor) -> bool:
    """Rows from the top of a sorted file are each other's neighbours, or lie to one side of the rows around them."""
    rows = torch.cat([known, natives])
    links = nearest(known, rows, min(5, len(rows) - 1), torch.arange(len(known), device=known.device))[1]
    allowed = CLUMPED * links.numel() * (len(known) - 1) / (len(rows) - 1)
    offsets = known - natives[nearest(known, natives, 10)[1]].mean(1)
    is_clumped = (links < len(known)).sum() > allowed + math.sqrt(allowed) + 2
    return bool(is_clumped or offsets.sum(0).square().sum() > DRIFTED * offsets.square().sum())


def _stand_apart(rows: Tensor, native: Tensor) -> bool:
    """Whether the rows that are not `native` form clusters of their own."""
    crossing = (native[nearest_neighbours(rows, 10)] != native[:, None]).float().mean()
    return bool(crossing < APART * 2 * native.float().var())


def _mean_cosine(rows: Tensor, anchors: Tensor, skip: Tensor | None = None) -> Tensor:
    return most_similar(rows, anchors, NEAREST, skip)[0].clamp(min=-1).mean(1)


def _whitening(points: Tensor, classes: Tensor) -> Tensor:
    members = functional.one_hot(classes).to(points)
    residuals = points - members @ (members.T @ points / members.sum(0).clamp(min=1)[:, None])
    variances, axes = torch.linalg.eigh((residuals.T @ residuals).cpu() / len(points))
    return (axes / (variances.clamp(min=0) + SHRINKAGE * variances.mean() + 1e-12).sqrt()).to(points)
