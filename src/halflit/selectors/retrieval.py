"""RETRIEVE (Killamsetty et al., https://arxiv.org/abs/2106.07760)."""

import math
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from halflit.errors import InputError
from halflit.randomness import draw_seed
from halflit.selectors.gradients import HeadGradient, labelled_gradient
from halflit.selectors.quotas import Quotas
from halflit.selectors.selector import Selection, SubsetSelector, sample
from halflit.selectors.survey import Survey
from halflit.settings import Count, Fraction, Positive

CHUNK = 4096  # rows scored at once; keeps the gathered features in cache
OUTER_ROWS = 2048  # augmented labelled rows on which a look-ahead is scored


def retrieve(
    features: Tensor | ArrayLike,
    logit_gradients: Tensor | ArrayLike,
    labelled_features: Tensor | ArrayLike,
    labelled_logits: Tensor | ArrayLike,
    labels: Tensor | ArrayLike,
    count: int,
    step_size: float = 0.03,
    seed: int = 0,
    *,
    epsilon: float = 0.01,
    refreshes: int = 128,
    quotas: Quotas | None = None,
) -> Tensor:
    """Choose `count` rows such that one step of the last layer on them leaves the labelled loss lowest.

    Args:
        features: (N, D) inputs of the last layer, or (N, views, D).
        logit_gradients: (N, C) gradients of each row's own unlabelled loss at its logits, or (N, views, C).
        labelled_features: (L, D).
        labelled_logits: (L, C).
        labels: (L,) class numbers.
        count: how many rows to choose.
        step_size: the look-ahead is this times the mean gradient of `count` rows.
        seed: for the sampling, and for ties.
        epsilon: each pick looks at `N / count * ln(1 / epsilon)` sampled rows. 0 looks at all: exact greedy.
        refreshes: how often the labelled gradient is recomputed. `count` or more does so after every pick.
        quotas: the most rows that each class may give.

    Returns:
        `count` distinct row numbers, in order of choice.
    """
    features = torch.as_tensor(features).detach()
    features = features.to(torch.promote_types(features.dtype, torch.float32))
    gradients, outer_features, outer_logits = (
        torch.as_tensor(part).detach().to(features) for part in (logit_gradients, labelled_features, labelled_logits)
    )
    labels = torch.as_tensor(labels, device=features.device).long()
    _check(features, gradients, outer_features, outer_logits, labels, count)

    if refreshes < 1 or not 0 <= epsilon < 1:
        raise InputError("refreshes must be at least 1, and epsilon from 0 to just under 1.")
    quotas = quotas or Quotas(labels.new_zeros(len(features)), labels.new_tensor([count]))
    if quotas.capacity() < count:
        raise InputError(f"The quotas leave room for {quotas.capacity()} rows, fewer than the count, {count}.")

    generator = torch.Generator().manual_seed(seed)
    free = torch.ones(len(features), dtype=torch.bool, device=features.device)
    chosen = queue = labels.new_empty(0)
    looks = len(features) if epsilon == 0 else max(1, len(features) / max(count, 1) * -math.log(epsilon))
    while len(chosen) < count:
        picks = min(math.ceil(count / refreshes), count - len(chosen))
        size = math.ceil(picks * looks)
        free &= quotas.room[quotas.classes] > 0
        queue = queue[free[queue]]
        if len(queue) < size:
            queue = free.nonzero()[:, 0]
            queue = queue[torch.randperm(len(queue), generator=generator)]
        candidates, queue = queue[:size], queue[size:]

        direction = labelled_gradient(outer_features, outer_logits, labels)
        gains = torch.cat([direction.dot(features[rows], gradients[rows]) for rows in candidates.split(CHUNK)])
        if not gains.isfinite().all():
            raise InputError("The features, logits or gradients hold NaN or infinity.")
        best = quotas.admit(candidates[gains.argsort(descending=True, stable=True)])[:picks]

        step = HeadGradient.total(features[best], gradients[best])
        outer_logits = outer_logits - step_size / count * step.logit_change(outer_features)
        quotas = quotas.without(best)
        free[best] = False
        chosen = torch.cat([chosen, best])
    return chosen


def _check(
    features: Tensor, gradients: Tensor, outer_features: Tensor, outer_logits: Tensor, labels: Tensor, count: int
) -> None:
    if not (
        features.ndim in (2, 3)
        and features.shape[:-1] == gradients.shape[:-1]
        and labels.ndim == 1
        and outer_features.shape == (len(labels), features.shape[-1])
        and outer_logits.shape == (len(labels), gradients.shape[-1])
    ):
        shapes = ", ".join(
            str(tuple(part.shape)) for part in (features, gradients, outer_features, outer_logits, labels)
        )
        raise InputError(f"Expected the shapes (N, D), (N, C), (L, D), (L, C) and (L,), not {shapes}.")
    if not len(labels) or labels.min() < 0 or labels.max() >= gradients.shape[-1]:
        raise InputError(f"labels must hold at least one class number, each from 0 to {gradients.shape[-1] - 1}.")
    if not 0 <= count <= len(features):
        raise InputError(f"count must be from 0 to the number of rows, {len(features)}, not {count}.")


@dataclass(frozen=True, kw_only=True)
class Retrieve(SubsetSelector):
    name = "retrieve"
    greedy_epsilon: Fraction = 0.01
    refreshes: Count = 128
    # In steps. A subset is trained on for many; with a look-ahead of one, the labelled gradient barely moves as
    # rows are picked, and they all come from the few classes that it favours.
    look_ahead: Positive = 1000.0
    class_quotas: bool = True  # without them a subset can be all one class, and training collapses

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        outer_features, outer_logits, outer_labels = labelled = _augmented(survey, survey.labelled)
        if len(survey.validation):
            outer_features, outer_logits, outer_labels = _augmented(survey, survey.validation)
        labelled_step = survey.learning_rate * labelled_gradient(*labelled).logit_change(outer_features)
        features, logit_gradients, logits = survey.evidence(candidates)
        rows = retrieve(
            features,
            logit_gradients,
            outer_features,
            outer_logits - labelled_step,
            outer_labels,
            count=count,
            step_size=survey.learning_rate * survey.weight * self.look_ahead,
            seed=draw_seed(),
            epsilon=self.greedy_epsilon,
            refreshes=self.refreshes,
            quotas=Quotas.fair(logits, count) if self.class_quotas else None,
        )
        return Selection(candidates[rows])


def _augmented(survey: Survey, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Features, logits and labels. A network soon fits its few labels; augmented copies leave a gradient to follow."""
    copies = sample(rows.repeat(math.ceil(OUTER_ROWS / len(rows))), OUTER_ROWS)
    return *survey.observe(copies, augment=True), survey.labels[copies]
