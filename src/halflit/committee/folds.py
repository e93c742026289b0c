"""Several draws of the labels at once, so that every guess can be checked on labels that it has not seen."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from halflit.ingredients.ordering import rank_within

MOST_FOLDS = 5


class Folds(NamedTuple):
    """Draw 0 has every training label. Each later draw holds one fold out. No draw has a validation label."""

    labels: Tensor  # (labelled rows,)
    seeds: Tensor  # (labelled rows, draws, classes) one-hot, scaled so that each class sums to 1 in each draw
    checked: Tensor  # the labelled rows that some draw does not see: all but the only label of a class
    unseen_in: Tensor  # that draw, for each of those

    @classmethod
    def draw(cls, labels: Tensor, classes: int, is_validation: Tensor) -> Self:
        training = (~is_validation).nonzero()[:, 0]
        training = training[torch.randperm(len(training))]
        own, sizes = labels[training], labels[training].bincount(minlength=classes)
        count = int(sizes.max().clamp(max=MOST_FOLDS)) if sizes.max() > 1 else 0
        turns = rank_within(own) + (sizes.cumsum(0) - sizes)[own]
        unseen_in = torch.zeros_like(labels).scatter(0, training, (turns % max(count, 1) + 1) * (sizes[own] > 1))
        shown = (unseen_in[:, None] != torch.arange(count + 1)).index_fill(1, torch.tensor(0), True)
        seeds = functional.one_hot(labels, classes)[:, None] * (shown & ~is_validation[:, None])[..., None]
        checked = (is_validation | (unseen_in > 0)).nonzero()[:, 0]
        return cls(labels, seeds / seeds.sum(0).clamp(min=1), checked, unseen_in[checked])

    @property
    def counts(self) -> Tensor:
        """Of each class's training labels."""
        return (self.seeds[:, 0] > 0).sum(0).float()

    @property
    def per_class(self) -> float:
        """The harmonic mean of the counts, which one class with hundreds of labels cannot raise."""
        return 1 / float(self.counts[self.counts > 0].reciprocal().mean())

    @property
    def answers(self) -> Tensor:
        return self.labels[self.checked]
