"""Muon (Jordan et al., https://kellerjordan.github.io/posts/muon/) for convolutions, and AdamW for the rest.

`torch.optim.Muon` takes only matrices, and always multiplies in bf16, which most CPUs have to emulate.
"""

from typing import Any

import torch
from torch import Tensor, nn

from halflit.support.hardware import has_native_bf16

MOMENTUM = 0.6
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 3
MATRIX_SHARE = 0.02  # of the learning rate; AdamW moves every entry that far, where Muon moves a whole filter


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with the large singular values brought near 1 by Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    matrix = matrix.bfloat16() if has_native_bf16(matrix.device) else matrix
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), matrix, beta=QUINTIC[0])
    return matrix


class Muon(torch.optim.AdamW):
    """A layer's filters are kept at a mean square norm of 1, so the rate is the share by which a step changes them."""

    def __init__(self, network: nn.Module, learning_rate: float, weight_decay: float) -> None:
        trained = [weights for weights in network.parameters() if weights.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [weights for weights in trained if weights.ndim > 2]},
            {"params": [weights for weights in trained if weights.ndim == 2], "share": MATRIX_SHARE},
            {"params": [weights for weights in trained if weights.ndim < 2], "weight_decay": 0.0},
        ]
        super().__init__(groups, learning_rate, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for filters in self.param_groups[0]["params"]:
            if filters.grad is not None:
                self._move(filters, filters.grad, self.param_groups[0]["lr"])
                filters.grad = None  # so that AdamW passes over them
        return super().step(closure)

    def _move(self, filters: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[filters]
        if not state:
            state.update(
                step=torch.zeros(()), momentum=torch.zeros_like(filters)
            )  # AdamW loads no state without a step
        momentum = state["momentum"].mul_(MOMENTUM).add_(gradient)
        nesterov = gradient.add(momentum, alpha=MOMENTUM).movedim(1, -1)  # no copy is needed if channels are last
        direction = orthogonalise(nesterov.flatten(1)).reshape(nesterov.shape).movedim(-1, 1)
        filters.mul_(len(filters) ** 0.5 / filters.norm().clamp(min=1e-7)).sub_(direction, alpha=rate)
