"""What a method is given at each step, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from halflit.ingredients import frozen_statistics


@dataclass(frozen=True)
class Batch:
    """Rows of the pool. Each call of `weak` or `strong` draws a new view of all of them."""

    ids: Tensor
    inputs: Tensor
    weak: Callable[[], Tensor]
    strong: Callable[[], Tensor]


@dataclass(frozen=True)
class Plan:
    """The forward pass that trains. The loop runs it once, on `labelled` and every view together."""

    labelled: Tensor  # (labelled rows, ...)
    labels: Tensor  # (labelled rows, classes), probabilities
    views: Tensor | None = None  # (views, unlabelled rows, ...)
    targets: Tensor | None = None  # (unlabelled rows, classes), or that for each view
    mask: Tensor | None = None  # (unlabelled rows,), a factor on each row's loss


@dataclass(frozen=True)
class Step:
    labelled: Batch
    labels: Tensor  # (labelled rows, classes), one-hot
    unlabelled: Batch
    network: nn.Module
    teacher: nn.Module  # the weight EMA of `network`
    memory: dict[str, Tensor]  # from `Method.start`; only `Method.update` may change it
    progress: float  # the share of the run that is done

    @torch.no_grad()
    def predict(self, inputs: Tensor, *, teacher: bool = False) -> Tensor:
        """Detached float32 logits. Running statistics stay as they are."""
        if teacher:
            return self.teacher(inputs).float()
        with frozen_statistics(self.network):
            return self.network(inputs).float()
