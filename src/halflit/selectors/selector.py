"""The contract between a selector and the training loop."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

from halflit.settings import Count, Fraction, Positive, PositiveShare, Settings


class Evidence(NamedTuple):
    features: Tensor  # (rows, views, D), the input of the last layer
    logit_gradients: Tensor  # (rows, views, classes), of each row's own unlabelled loss
    logits: Tensor  # (rows, classes), averaged over the views


class Survey(Protocol):
    """A selector's view of a run. Nothing is computed until it is asked for. Rows are ids in the pool."""

    unlabelled: Tensor
    labelled: Tensor
    labels: Tensor  # the class of every row in the pool, or -1
    visits: int  # how many unlabelled rows training will draw before the next round
    learning_rate: float
    weight: float  # of the unlabelled loss, at this step

    def observe(self, rows: Tensor, *, augment: bool = False) -> tuple[Tensor, Tensor]:
        """Last-layer features (rows, D) and logits (rows, classes)."""

    def evidence(self, rows: Tensor) -> Evidence:
        """What the method's loss would do to the last layer, row by row."""


class Selection(NamedTuple):
    rows: Tensor  # in order of choice
    weights: Tensor | None = None  # a factor on each row's loss, with mean 1


@dataclass(frozen=True, kw_only=True)
class Selector(Settings):
    """Keeps the whole pool. Subclasses name the steps at which they choose, and choose."""

    name: ClassVar[str] = "all"

    def round_starts(self, steps: int) -> list[int]:
        return []

    def select(self, survey: Survey) -> Selection:
        return Selection(survey.unlabelled)


@dataclass(frozen=True, kw_only=True)
class SubsetSelector(Selector, ABC):
    """Trains warm on the whole pool, then on a subset that is chosen anew in evenly spaced rounds."""

    budget: PositiveShare = 0.3
    warm_start: Fraction = 0.2  # share of the run
    rounds: Count = 4
    passes: Positive = 2.0  # score only enough rows for training to pass over the subset this often

    def round_starts(self, steps: int) -> list[int]:
        shares = (self.warm_start + (1 - self.warm_start) * number / self.rounds for number in range(self.rounds))
        return sorted({int(share * steps) for share in shares})

    def select(self, survey: Survey) -> Selection:
        enough = math.ceil(survey.visits / self.passes / self.budget)
        candidates = sample(survey.unlabelled, enough)
        return self.choose(survey, candidates, max(1, round(self.budget * len(candidates))))

    @abstractmethod
    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        """At most `count` of `candidates`, which come in random order."""


def sample(rows: Tensor, count: int) -> Tensor:
    """At most `count` distinct rows, in random order."""
    return rows[torch.randperm(len(rows), device=rows.device)[:count]]
