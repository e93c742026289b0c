"""Accuracy with a 90% interval, from a few checks."""

from typing import NamedTuple, Self

import torch
from scipy.stats import beta, chi2
from torch import Tensor

PRIOR_CHECKS = 8  # what the steadiness of the guesses counts for, beside the labels
FOLD_DISCOUNT = 0.45  # checks that trained one another are not independent
SHARE_ITERATIONS = 5
FEWEST_TYPICAL = 30  # checks, to show that they are like the pool


class Accuracy(NamedTuple):
    estimate: float
    low: float
    high: float

    @classmethod
    def from_counts(cls, right: float, wrong: float) -> Self:
        """The mean and the middle 90% of Jeffreys' posterior."""
        posterior = beta(right + 0.5, wrong + 0.5)
        return cls(float(posterior.mean()), *map(float, posterior.interval(0.9)))

    @classmethod
    def from_folds(cls, rate: float, worth: float, changed: float) -> Self:
        """From cross-validation: the `rate` of right guesses, and the checks that it is `worth`.

        `changed` is the share of the pool's guesses that change when a fold's labels are added. Errors run at about
        twice that, which is the prior; and a tenth of those changes are a gain that the folds cannot see.
        """
        expected = min(max(0.95 - 2 * changed, 0.3), 0.99)
        right = min(rate + 0.1 * changed, 1) * worth + PRIOR_CHECKS * expected
        wrong = worth + PRIOR_CHECKS - right
        return cls(
            right / (right + wrong), *map(float, beta(FOLD_DISCOUNT * right, FOLD_DISCOUNT * wrong).interval(0.9))
        )

    def shifted(self, change: float) -> Self:
        return type(self)(*(min(max(value + change, 0), 1) for value in self))


def weighted_checks(right: Tensor, classes: Tensor, shares: Tensor) -> tuple[float, float]:
    """The share that is right once each class counts as it does in the pool, and how many even checks that is worth."""
    weights = (shares / classes.bincount(minlength=len(shares)).clamp(min=1))[classes]
    weights = weights / weights.sum()
    return float((weights * right).sum()), float(1 / weights.square().sum())


def are_typical(guessed: Tensor, guesses: Tensor, level: float) -> bool:
    """Whether these `guesses` could be a random draw from a pool with the counts in `guessed`."""
    expected = len(guesses) * guessed / guessed.sum()
    misfit = float(((guesses.bincount(minlength=len(guessed)) - expected).square() / expected).sum())
    return bool(misfit < chi2.ppf(level, len(guessed) - 1))


def shares_behind(guessed: Tensor, guesses: Tensor, answers: Tensor) -> Tensor:
    """The pool's class shares, from how many of its rows were `guessed` to be of each class, and some checked guesses.

    They are those of the checks, if these were guessed like the pool. Otherwise they take a few steps of EM from even
    shares, so that a model that gives every row one class says nothing of them.
    """
    classes = len(guessed)
    if len(answers) >= FEWEST_TYPICAL and are_typical(guessed, guesses, 0.95):
        return answers.bincount(minlength=classes) / len(answers)
    confusion = (guesses * classes + answers).bincount(minlength=classes**2).view(classes, classes)
    confusion = confusion + 0.01 * torch.eye(classes)  # a class with no check is taken to be guessed right
    confusion, shares = confusion / confusion.sum(0), torch.full((classes,), 1 / classes)
    for _ in range(SHARE_ITERATIONS):
        shares = shares * ((guessed / guessed.sum() / (confusion @ shares)) @ confusion)
    return shares
