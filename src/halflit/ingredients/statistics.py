"""Forward passes that leave no trace."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Restore every buffer on exit, so that any kind of BatchNorm keeps its running statistics.

    The restoring is in place: run it before the forward pass that trains, not between that pass and `backward`.
    """
    saved = {name: buffer.clone() for name, buffer in network.named_buffers()}
    try:
        yield
    finally:
        with torch.no_grad():
            for name, buffer in network.named_buffers():
                buffer.copy_(saved[name])
