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
        self.decay = decay
        self.average = deepcopy(network).requires_grad_(False).eval()
        self._layers = list(self.average.modules()), list(network.modules())

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Call after optimiser step number `step`, counted from 0."""
        means, sources = [], []
        for mean, source in zip(*map(_tensors, self._layers), strict=True):  # anew, as a layer may replace a buffer
            if mean.is_floating_point():
                means.append(mean)
                sources.append(source)
            else:
                mean.copy_(source)
        torch._foreach_lerp_(means, sources, max(1 - self.decay, 1 / (step + 1)))


def _tensors(layers: list[nn.Module]) -> list[torch.Tensor]:
    """Each tensor once, even where layers share it."""
    held = (tensor for layer in layers for tensor in (*layer._parameters.values(), *layer._buffers.values()))
    return list({id(tensor): tensor for tensor in held if tensor is not None}.values())
