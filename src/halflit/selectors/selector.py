"""The contract between a selector and the training loop."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from halflit.selectors.survey import Survey
from halflit.support.settings import Count, Fraction, Positive, PositiveShare, Settings


class Selection(NamedTuple):
    rows: Tensor  # distinct, in order of choice
    weights: Tensor | None = None  # a factor on each row's loss, with mean 1
    repeats: Tensor | None = None  # how often each row is drawn in one pass


@dataclass(frozen=True, kw_only=True)
class Selector(Settings):
    """Keeps the whole pool. Subclasses choose subsets in rounds, or weigh each batch."""

    name: ClassVar[str] = "all"

    def __init_subclass__(cls) -> None:
        cls.name = "custom" if cls.name == "all" else cls.name

    def round_starts(self, steps: int) -> list[int]:
        """The steps before which `select` is called."""
        return []

    def screen(self, survey: Survey) -> Tensor:
        """The rows that may be guessed and trained on at all, chosen before the first step."""
        return survey.unlabelled

    def select(self, survey: Survey) -> Selection:
        return Selection(survey.unlabelled)

    def weigher(self, classes: int) -> nn.Module | None:
        """A module from each step's `StepLosses` to a weight for each of its unlabelled rows."""
        return None


@dataclass(frozen=True, kw_only=True)
class RoundSelector(Selector, ABC):
    """Trains warm on the whole pool, then chooses anew in evenly spaced rounds."""

    warm_start: Fraction = 0.2  # share of the run
    rounds: Count = 4

    def round_starts(self, steps: int) -> list[int]:
        shares = (self.warm_start + (1 - self.warm_start) * number / self.rounds for number in range(self.rounds))
        return sorted({int(share * steps) for share in shares})

    @abstractmethod
    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        """`count` of `candidates`, which come in random order."""


@dataclass(frozen=True, kw_only=True)
class SubsetSelector(RoundSelector):
    """Keeps a fixed share of the rows that it looks at."""

    budget: PositiveShare = 0.3
    passes: Positive = 2.0  # score only enough rows for training to pass over the subset this often

    def select(self, survey: Survey) -> Selection:
        candidates = sample(survey.unlabelled, math.ceil(survey.visits / self.passes / self.budget))
        return self.choose(survey, candidates, share_of(candidates, self.budget))


def sample(rows: Tensor, count: int) -> Tensor:
    """At most `count` of `rows`, in random order."""
    return rows[torch.randperm(len(rows), device=rows.device)[:count]]


def share_of(rows: Tensor, share: float) -> int:
    return max(1, round(share * len(rows)))
