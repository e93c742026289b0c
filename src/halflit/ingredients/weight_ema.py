"""An exponential moving average of a network's weights."""

from copy import deepcopy

import torch
from torch import nn


class WeightEMA:
    """`average` follows `network`: the teacher, or the model that is evaluated.

    The decay is capped by `1 - 1/(step + 1)`, so the random initial weights count for nothing.
    Floating-point buffers are averaged too; integer buffers are copied.
    """

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.network, self.decay = network, decay
        self.average = deepcopy(network).requires_grad_(False).eval()
        pairs = list(zip(_tensors(self.average), _tensors(network), strict=True))
        self._averaged = [mean for mean, _ in pairs if mean.is_floating_point()]
        self._followed = [source for _, source in pairs if source.is_floating_point()]
        self._copied = [(mean, source) for mean, source in pairs if not mean.is_floating_point()]

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Call after optimiser step number `step`, counted from 0."""
        torch._foreach_lerp_(self._averaged, self._followed, max(1 - self.decay, 1 / (step + 1)))
        for mean, source in self._copied:
            mean.copy_(source)


def _tensors(network: nn.Module) -> list[torch.Tensor]:
    return [*network.parameters(), *network.buffers()]
