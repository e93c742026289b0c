"""Losses on logits. Each gives one value a row. Targets are probabilities."""

from typing import Literal

import torch
from torch import Tensor


def squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    """The squared difference of probabilities, averaged over classes."""
    return (logits.softmax(-1) - targets).square().mean(-1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """`-sum(q log p)` for targets q."""
    return -(targets * logits.log_softmax(-1)).sum(-1)


def kl_divergence(logits: Tensor, targets: Tensor) -> Tensor:
    """`KL(q || p)` for targets q: cross-entropy less the targets' own entropy."""
    return cross_entropy(logits, targets) + torch.xlogy(targets, targets).sum(-1)


def entropy(logits: Tensor) -> Tensor:
    """`-sum(p log p)`. Minimising it pushes the decision boundary away from the rows."""
    return cross_entropy(logits, logits.softmax(-1))


def consistency(logits: Tensor, other_logits: Tensor) -> Tensor:
    """The squared error between the predictions for two views. The gradient flows into both."""
    return squared_error(logits, other_logits.softmax(-1))


Distance = Literal["squared-error", "cross-entropy", "kl"]
DISTANCES = {"squared-error": squared_error, "cross-entropy": cross_entropy, "kl": kl_divergence}
