"""RETRIEVE's greedy search (Killamsetty et al., https://arxiv.org/abs/2106.07760), on plain arrays."""

import math
from typing import NamedTuple, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from halflit.errors import InputError
from halflit.selectors.gradients import HeadGradient
from halflit.selectors.quotas import Quotas

CHUNK = 4096  # rows scored at once; keeps the gathered features in cache
TOLERANCE = 0.003  # of the labelled loss's change so far, by which a batch's real gain may miss the predicted one
SHORTLIST = 1024  # the fewest rows scored after a refresh, unless one is asked for after every pick
MOST_REFRESHES = 8192  # bounds the time: no batch is halved to less than this part of the subset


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

    Rows are picked in batches, by their first-order gains under one labelled gradient. A batch is halved until its
    real gain is near the sum of those, so a long step is followed pick by pick and a short one costs little.

    Args:
        features: (N, D) inputs of the last layer, or (N, views, D).
        logit_gradients: (N, C) gradients of each row's own unlabelled loss at its logits, or (N, views, C).
        labelled_features: (L, D).
        labelled_logits: (L, C).
        labels: (L,) class numbers.
        count: how many rows to choose.
        step_size: the look-ahead is this times the sum of the chosen rows' gradients.
        seed: for the sampling, and for ties.
        epsilon: each pick looks at no fewer than `N / count * ln(1 / epsilon)` sampled rows. 0 looks at all.
        refreshes: the labelled gradient is recomputed at least this often. `count` or more does so after every pick,
            which is the paper's stochastic greedy, or with an `epsilon` of 0 its exact greedy.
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

    looks = len(features) if epsilon == 0 else max(1, len(features) / max(count, 1) * -math.log(epsilon))
    most, fewest = math.ceil(count / refreshes), math.ceil(count / max(refreshes, MOST_REFRESHES))
    queue, chosen = _Queue(quotas, seed), labels.new_empty(count)
    start = outer = _Outer.at(outer_features, outer_logits, labels)
    done, picks = 0, most
    while done < count:
        candidates = queue.draw(max(math.ceil(picks * looks), SHORTLIST if most > 1 else 0))
        direction = outer.gradient()
        gains = torch.cat([direction.dot(features[rows], gradients[rows]) for rows in candidates.split(CHUNK)])
        if not gains.isfinite().all():
            raise InputError("The features, logits or gradients hold NaN or infinity.")
        ranked = queue.quotas.admit(candidates[gains.argsort(descending=True, stable=True)])[: count - done]

        while True:
            best = ranked[:picks]
            after, miss = outer.stepped(HeadGradient.total(features[best], step_size * gradients[best]), start.loss)
            if miss <= TOLERANCE or picks == fewest:
                break
            picks = max(picks // 2, fewest)
        if 4 * miss <= TOLERANCE:  # the miss grows with the square of the batch
            picks = min(2 * picks, most)

        queue.remove(best)
        chosen[done : done + len(best)] = best
        outer, done = after, done + len(best)
    return chosen


class _Outer(NamedTuple):
    """The labelled rows, under the head as the picks so far have left it."""

    features: Tensor
    logits: Tensor
    labels: Tensor
    errors: Tensor  # the loss's gradient at the logits
    loss: float

    @classmethod
    def at(cls, features: Tensor, logits: Tensor, labels: Tensor) -> Self:
        # A long step saturates the softmax, and subnormal probabilities would slow every later product.
        logs = logits.log_softmax(1)
        errors = logs.clamp(min=-60).exp_().scatter_add_(1, labels[:, None], logs.new_full((len(labels), 1), -1))
        return cls(features, logits, labels, errors.div_(len(labels)), float(functional.nll_loss(logs, labels)))

    def gradient(self) -> HeadGradient:
        return HeadGradient.total(self.features, self.errors)

    def stepped(self, step: HeadGradient, first_loss: float) -> tuple[Self, float]:
        """The rows after `step`, and how far its first-order gain is off, as a share of all the loss's change."""
        change = step.logit_change(self.features)
        after = self.at(self.features, self.logits - change, self.labels)
        # From the slopes at both ends, since the difference of two losses is all rounding at a short step.
        predicted, shortfall = float((self.errors * change).sum()), float(((self.errors - after.errors) * change).sum())
        scale = abs(first_loss - after.loss) + abs(predicted)
        return after, shortfall / 2 / scale if scale else 0.0


class _Queue:
    """The rows that may still be picked, in random order. A draw costs its own size and not the pool's."""

    def __init__(self, quotas: Quotas, seed: int) -> None:
        self.quotas = quotas
        self._generator = torch.Generator().manual_seed(seed)
        self._free = quotas.room[quotas.classes] > 0
        self._rows = quotas.classes.new_empty(0, dtype=torch.long)

    def draw(self, size: int) -> Tensor:
        if len(self._rows) < size:
            free = self._free.nonzero()[:, 0]
            self._rows = free[torch.randperm(len(free), generator=self._generator)]
        drawn, self._rows = self._rows[:size], self._rows[size:]
        return drawn

    def remove(self, picked: Tensor) -> None:
        """`picked` come from the last draw."""
        self._free[picked] = False
        self.quotas = quotas = self.quotas.without(picked)
        if not quotas.room[quotas.classes[picked]].all():
            self._free &= quotas.room[quotas.classes] > 0
            self._rows = self._rows[self._free[self._rows]]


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
