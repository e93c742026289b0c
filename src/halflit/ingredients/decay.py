"""Weight decay on kernels only."""

from typing import Any

from torch import nn


def decay_groups(network: nn.Module, decay: float) -> list[dict[str, Any]]:
    """Optimiser groups that decay matrices and convolution kernels, and spare biases and normalisation.

    With `torch.optim.AdamW` the decay is decoupled: each step multiplies a kernel by `1 - learning_rate * decay`.
    """
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": decay},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
