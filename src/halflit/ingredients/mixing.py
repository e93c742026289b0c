"""Mixup (Zhang et al., https://arxiv.org/abs/1710.09412) with a weight for each row."""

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


def mixup(inputs: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Mix each input and its target with a partner from the same rows, shuffled."""
    weights = mixup_weights(len(inputs), alpha)
    partners = torch.randperm(len(inputs), device=inputs.device)
    return mix(inputs, partners, weights), mix(targets, partners, weights)
