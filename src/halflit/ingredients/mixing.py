"""Mixup (Zhang et al., https://arxiv.org/abs/1710.09412) with a weight for each row."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.distributions import Beta


def mixup_weights(rows: int, alpha: float) -> Tensor:
    """`max(w, 1 - w)` for `w ~ Beta(alpha, alpha)`, so that each row stays nearer to itself. Alpha 0 gives ones."""
    if alpha == 0:
        return torch.ones(rows)
    weights = Beta(float(alpha), float(alpha), validate_args=False).sample((rows,))
    return torch.maximum(weights, 1 - weights)


def mix(rows: Tensor, partners: Tensor, weights: Tensor) -> Tensor:
    """`w * row + (1 - w) * partner` for rows of any rank; `partners` are row numbers."""
    return rows[partners].lerp(rows, weights.to(rows).view(-1, *[1] * (rows.ndim - 1)))


class Mixing(NamedTuple):
    """One draw of partners and weights, to apply to several tensors of the same rows."""

    partners: Tensor
    weights: Tensor

    @classmethod
    def draw(cls, rows: Tensor, alpha: float) -> Self:
        weights = mixup_weights(len(rows), alpha)
        return cls(torch.randperm(len(rows), device=rows.device), weights)

    def __call__(self, rows: Tensor) -> Tensor:
        return mix(rows, self.partners, self.weights)

    def then(self, other: Self) -> Self:
        """For these rows followed by `other`'s."""
        partners = torch.cat([self.partners, other.partners + len(self.partners)])
        return type(self)(partners, torch.cat([self.weights, other.weights]))


def mixup(inputs: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Mix each input and its target with a partner from the same rows, shuffled."""
    mixing = Mixing.draw(inputs, alpha)
    return mixing(inputs), mixing(targets)
