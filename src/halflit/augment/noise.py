"""Augmentation for vectors and signals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.settings import NonNegative, Settings


@dataclass(frozen=True, kw_only=True)
class GaussianNoise(Settings):
    """Adds noise in proportion to the batch's own spread, so that the data's unit does not matter."""

    noise: NonNegative = 0.2

    def __call__(self, rows: Tensor) -> Tensor:
        spread = (rows - rows.mean(0)).square().mean().sqrt()
        return rows + self.noise * spread * torch.randn_like(rows)
