"""Accuracy with a 90% interval, from a few checks."""

from typing import NamedTuple, Self

from scipy.stats import beta
from torch import Tensor


class Accuracy(NamedTuple):
    estimate: float
    low: float
    high: float

    @classmethod
    def from_counts(cls, right: float, wrong: float) -> Self:
        """The mean and the middle 90% of Jeffreys' posterior."""
        posterior = beta(right + 0.5, wrong + 0.5)
        return cls(float(posterior.mean()), *map(float, posterior.interval(0.9)))

    def shifted(self, change: float) -> Self:
        return type(self)(*(min(max(value + change, 0), 1) for value in self))


def weighted_checks(right: Tensor, classes: Tensor, shares: Tensor) -> tuple[float, float]:
    """The share that is right once each class counts as it does in the pool, and how many even checks that is worth."""
    weights = (shares / classes.bincount(minlength=len(shares)).clamp(min=1))[classes]
    weights = weights / weights.sum()
    return float((weights * right).sum()), float(1 / weights.square().sum())
