"""Methods that guess every label before training, from the shape of the pool, and teach the guesses to the network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from halflit.guessers import Accuracy, Verdict, consult
from halflit.ingredients.losses import Distance
from halflit.ingredients.ranks import rank_within
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.settings import Count, NonNegative, Share

MOST_LABELS = 10_000  # that the guessers see; the network learns from all


class Guesses(nn.Module):
    """The memory of a guided method."""

    places: Tensor  # of each row in `targets`; -1 where it was not studied
    rows: Tensor  # the id of each row of the verdict
    verdict: Verdict | None = None

    def __init__(self, labels: Tensor, classes: int) -> None:
        super().__init__()
        self.register_buffer("places", torch.full_like(labels, -1))
        self.targets = torch.full((1, classes), 1 / classes, device=labels.device)

    def adopt(self, rows: Tensor, verdict: Verdict) -> None:
        self.rows, self.verdict = rows.to(self.places.device), verdict
        self.targets = verdict.probabilities.to(self.places.device)
        self.places[self.rows] = torch.arange(len(rows), device=self.places.device)

    def get_extra_state(self) -> list[Any]:
        return [self.rows, *self.verdict] if self.verdict else []

    def set_extra_state(self, state: list[Any]) -> None:
        if state:
            rows, *guesses, accuracy, labelled_only = state
            estimates = (values and Accuracy(*values) for values in (accuracy, labelled_only))
            self.adopt(rows, Verdict._make([*guesses, *estimates]))


@dataclass(frozen=True, kw_only=True)
class Guided(TargetMatching):
    members: ClassVar[tuple[str, ...]]  # names in `halflit.guessers.committee.GUESSERS`
    weight: NonNegative = 4.0
    ramp: Share = 0.0
    caution: NonNegative = 0.0  # fixed targets cannot collapse
    distance: Distance = "cross-entropy"
    studied_rows: Count = 20_000  # of the pool; the cost of their graph is quadratic
    shares: Literal["pool", "even"] = "pool"  # even: every class counts alike, which suits balanced accuracy

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        return Guesses(labels, classes)

    def study(
        self, memory: Guesses, vectors: Callable[[Tensor], Tensor], labels: Tensor, validation: Tensor, pool: Tensor
    ) -> Tensor:
        """Fill `memory` with guesses for some of `pool`, and return those rows."""
        known = (labels >= 0).nonzero()[:, 0]
        known = known[torch.randperm(len(known), device=known.device)]
        known = known[rank_within(labels[known]).argsort(stable=True)]
        known = known[torch.isin(known, validation).argsort(stable=True)[:MOST_LABELS].sort().values]  # validation last
        pool = pool[torch.randperm(len(pool), device=pool.device)[: self.studied_rows]]
        rows, is_validation = torch.cat([known, pool]), torch.isin(known, validation).cpu()
        points, answers = vectors(rows).cpu(), labels[known].cpu()
        kept = _without_copies(points, answers, is_validation)
        classes, own = memory.targets.shape[1], kept[: len(known)]
        points = points if kept.all() else points[kept]
        verdict = consult(points, answers[own], classes, is_validation[own], self.members, even=self.shares == "even")
        memory.adopt(rows[kept.to(rows.device)], verdict)
        return pool

    def plan(self, step: Step) -> Plan:
        places = step.memory.places[step.unlabelled.ids]
        labelled, views = step.labelled.weak(), step.unlabelled.weak()[None]
        return Plan(labelled, step.labels, views, step.memory.targets[places], mask=places >= 0)


def _without_copies(points: Tensor, labels: Tensor, is_validation: Tensor) -> Tensor:
    """A mask of `points`, whose labelled rows come first. A copy of a held-out row would give its label away.

    Copies stay where the pool has that row too, as repeats are then the nature of the data.
    """
    keys, numbers = [hash(row.tobytes()) for row in points.numpy()], labels.tolist()
    in_pool, seen, kept = set(keys[len(labels) :]), set(), torch.ones(len(points), dtype=torch.bool)
    for row in is_validation.argsort(stable=True).tolist():
        kept[row] = keys[row] in in_pool or (keys[row], numbers[row]) not in seen
        seen.add((keys[row], numbers[row]))
    return kept


@dataclass(frozen=True, kw_only=True)
class Committee(Guided):
    """Guessers that win on different kinds of data. The first two use the labelled rows alone."""

    name = "committee"
    members = ("linear", "forest", "denoised", "smoothed", "poisson", "mixture")


@dataclass(frozen=True, kw_only=True)
class LabelSpreading(Guided):
    name = "label-spreading"
    members = ("spreading",)


@dataclass(frozen=True, kw_only=True)
class Poisson(Guided):
    name = "poisson"
    members = ("poisson",)
