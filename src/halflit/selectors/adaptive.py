"""The default selector, which changes only what it finds wrong with the pool."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from halflit.ingredients.ordering import rank_within
from halflit.selectors.discriminant import resemblance
from halflit.selectors.nearness import Nearness, are_vectors
from halflit.selectors.selector import RoundSelector, Selection, sample, share_of
from halflit.selectors.survey import Survey
from halflit.support.settings import Count, Fraction, Whole

PROBE_ROWS = 2000
SURE = 1 / 3  # of the rows of a rare class
LEAST_SHARE = 0.05  # of the pool that is kept, however foreign it looks


@dataclass(frozen=True, kw_only=True)
class Adaptive(RoundSelector):
    """Drops as many rows as it estimates to be foreign, and draws the rows of rare classes more often.

    Each round first probes a sample. Where that looks clean and even, the whole pool is kept at almost no cost.
    """

    name = "auto"
    warm_start: Fraction = 0.1
    rounds: Whole = 4  # with 0 it only screens, once, before training
    most_repeats: Count = 10  # of a row of a rare class, in one pass; 1 leaves the class mix alone

    def in_effect(self) -> dict[str, Any]:
        return super().in_effect() if self.rounds else {}

    def screen(self, survey: Survey) -> Tensor:
        if self.rounds or not are_vectors(survey):  # an untrained network's features say nothing
            return survey.unlabelled
        nearness = Nearness(survey)
        share = max(nearness.native_share(nearness.scores(sample(survey.unlabelled, PROBE_ROWS))), LEAST_SHARE)
        if share == 1:
            return survey.unlabelled
        return survey.unlabelled[nearness.scores(survey.unlabelled).topk(share_of(survey.unlabelled, share)).indices]

    def select(self, survey: Survey) -> Selection:
        nearness = resemblance(survey)
        scores, logits = nearness.measure(sample(survey.unlabelled, PROBE_ROWS))
        share = max(nearness.native_share(scores), LEAST_SHARE)
        if share == 1 and (self._repeats(logits.argmax(1)) == 1).all():
            return Selection(survey.unlabelled)

        candidates = sample(survey.unlabelled, math.ceil(survey.visits / share))
        scores, logits = nearness.measure(candidates)
        kept = _nearest(scores, logits, share)
        if share == 1 and nearness.as_they_are:  # a network that learns its features gains from the unsure rows instead
            kept = self._without_strays(logits)
        return Selection(candidates[kept], repeats=self._repeats(logits[kept].argmax(1)))

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        """The rows that look native, with the classes taking turns; then the others, nearest first."""
        nearness = resemblance(survey)
        scores, logits = nearness.measure(candidates)
        ranked, natives = scores.argsort(descending=True, stable=True), share_of(scores, nearness.native_share(scores))
        kept = ranked[:natives].sort().values  # back in random order
        turns = rank_within(logits[kept].argmax(1)).argsort(stable=True)
        return Selection(candidates[torch.cat([kept[turns], ranked[natives:]])[:count]])

    def _repeats(self, classes: Tensor) -> Tensor:
        """For each row, how many times smaller its class is than a typical row's, where that is clearly 2 or more."""
        sizes = classes.bincount()[classes]
        beyond_chance = 2 * (sizes + 2 * sizes.sqrt()) < sizes.median()
        return torch.where(beyond_chance, sizes.median() // sizes, 1).clamp(max=self.most_repeats)

    def _without_strays(self, logits: Tensor) -> Tensor:
        """Most rows guessed to be of a rare class are strays from the common ones, so keep only its surest."""
        ranked = logits.softmax(1).amax(1).argsort(descending=True, stable=True)
        classes = logits[ranked].argmax(1)
        return ranked[(self._repeats(classes) == 1) | _leads_its_class(classes, SURE)]


def _nearest(scores: Tensor, logits: Tensor, share: float) -> Tensor:
    """The nearest share of the rows, and some of every class, since a subset that lacks one makes training collapse."""
    ranked = scores.argsort(descending=True, stable=True)
    kept = _leads_its_class(logits[ranked].argmax(1), share / 3)
    kept[: share_of(ranked, share)] = True
    return ranked[kept]


def _leads_its_class(classes: Tensor, share: float) -> Tensor:
    return rank_within(classes) < share * classes.bincount()[classes]
