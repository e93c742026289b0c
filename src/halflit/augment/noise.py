"""Augmentation for vectors and signals."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.ingredients import spread
from halflit.support.settings import Fraction, NonNegative, Settings


@dataclass(frozen=True, kw_only=True)
class GaussianNoise(Settings):
    """The weak augmentation: noise in proportion to the batch's own spread, so that the data's unit does not matter."""

    noise: NonNegative = 0.2

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.randn_like(rows).mul_(self.noise * spread(rows) / math.sqrt(math.prod(rows.shape[1:]))).add_(rows)


@dataclass(frozen=True, kw_only=True)
class SwapNoise(Settings):
    """The strong augmentation: some of each row's values are replaced by another row's."""

    swap: Fraction = 0.15

    def __call__(self, rows: Tensor) -> Tensor:
        donors = rows[torch.randperm(len(rows), device=rows.device)]
        return torch.where(torch.rand_like(rows) < self.swap, donors, rows)
