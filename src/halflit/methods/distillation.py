"""Methods in which a committee guesses every label before training, and the network learns those guesses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from halflit.committee import MEMBERS, Guesser, Verdict, consult
from halflit.committee.consultation import STUDIED_ROWS
from halflit.committee.members import POISSON, SPREADING
from halflit.ingredients.losses import Distance
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.neighbours.view import View
from halflit.support.settings import Count, NonNegative, Share


@dataclass(frozen=True, kw_only=True)
class Committee(TargetMatching):
    name = "committee"
    needs_pool = False  # it then guesses the labelled rows
    members: ClassVar[tuple[Guesser, ...]] = MEMBERS
    weight: NonNegative = 4.0
    ramp: Share = 0.0
    caution: NonNegative = 0.0  # fixed targets cannot collapse
    distance: Distance = "cross-entropy"
    studied_rows: Count = STUDIED_ROWS
    shares: Literal["pool", "even"] = "pool"

    def guess(self, views: Mapping[str, View], labels: Tensor, classes: int, pool: Tensor, unseen: Tensor) -> Verdict:
        even = self.shares == "even"
        return consult(views, labels, classes, pool, unseen, self.members, self.studied_rows, even=even)

    def plan(self, step: Step) -> Plan:
        assert step.guesses is not None
        return Plan(step.labelled.weak(), step.labels, step.unlabelled.weak()[None], step.guesses, step.guesses.any(1))


@dataclass(frozen=True, kw_only=True)
class LabelSpreading(Committee):
    name = "label-spreading"
    members = (SPREADING,)


@dataclass(frozen=True, kw_only=True)
class Poisson(Committee):
    name = "poisson"
    members = (POISSON,)
