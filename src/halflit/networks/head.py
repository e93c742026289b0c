"""The last linear layer of any network, which is where selectors take their gradients."""

import torch
from torch import Tensor, nn

from halflit.errors import InputError
from halflit.ingredients import frozen_statistics
from halflit.support.randomness import seeded


class LogitsOf(nn.Module):
    """For a network that gives a record with `.logits`, as transformers' classifiers do."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs).logits


def features_and_logits(network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Run `network`, and return the input of the last `nn.Linear` that it called beside its logits."""
    return _trace(network, inputs)[1:]


def find_head(network: nn.Module, inputs: Tensor) -> nn.Module:
    with torch.no_grad(), frozen_statistics(network), seeded(0, inputs.device):
        return _trace(network, inputs)[0]


def _trace(network: nn.Module, inputs: Tensor) -> tuple[nn.Module, Tensor, Tensor]:
    last: list[tuple[nn.Module, Tensor, Tensor]] = []

    def remember(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> None:
        last[:] = [(layer, arguments[0], output)]

    hooks = [layer.register_forward_hook(remember) for layer in network.modules() if isinstance(layer, nn.Linear)]
    try:
        logits = network(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    if not last or last[0][2] is not logits:
        raise InputError("Selection needs a network that returns the output of an nn.Linear as its logits.")
    return last[0]
