"""Forward passes that leave no trace."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Lend the network copies of its buffers, so that any kind of BatchNorm keeps its running statistics."""
    originals = [(layer, layer._buffers.copy()) for layer in network.modules() if layer._buffers]
    for layer, buffers in originals:
        layer._buffers.update({name: buffer.clone() for name, buffer in buffers.items() if buffer is not None})
    try:
        yield
    finally:
        for layer, buffers in originals:
            layer._buffers.update(buffers)
