"""Running a network without training it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from halflit.progress import SILENT, Listener
from halflit.support.memory import in_halves
from halflit.support.randomness import CPU
from halflit.training.pool import Pool

VALUES_A_CHUNK = 200_000  # of input; keeps the activations of small networks in the CPU's cache
VALUES_A_TOKEN = 8  # an integer input becomes a whole vector


def modes_of(network: nn.Module) -> dict[nn.Module, bool]:
    return {layer: layer.training for layer in network.modules()}


def restore_modes(modes: dict[nn.Module, bool]) -> None:
    for layer, training in modes.items():
        if layer.training != training:
            layer.training = training


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    modes = modes_of(network)
    network.eval()
    try:
        yield
    finally:
        restore_modes(modes)


@contextmanager
def outside_autocast() -> Iterator[None]:
    """Suspend the caller's autocast. `torch.autocast(enabled=False)` would keep stale casts of the weights alive."""
    devices = filter(None, (CPU, torch.accelerator.current_accelerator()))
    kinds = [device.type for device in devices if torch.is_autocast_enabled(device.type)]
    for kind in kinds:
        torch.set_autocast_enabled(kind, False)
    try:
        yield
    finally:
        for kind in kinds:
            torch.set_autocast_enabled(kind, True)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """The caller may be in inference mode or autocast, or have another default dtype."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), outside_autocast():
            yield
    finally:
        torch.set_default_dtype(dtype)


def chunks(pool: Pool, ids: Tensor) -> tuple[Tensor, ...]:
    """`ids` in pieces of nearly equal size, each small enough for one forward pass."""
    first = pool.fetch(ids[:1])
    values = first.numel() * (1 if first.is_floating_point() else VALUES_A_TOKEN)
    rows = min(max(VALUES_A_CHUNK // max(values, 1), 16), 8192)
    return ids.tensor_split(-(-len(ids) // rows) or 1)


@torch.no_grad()
def predict_logits(network: nn.Module, pool: Pool, ids: Tensor, listener: Listener = SILENT) -> Tensor:
    """On the CPU. Never in bf16, so that machines agree."""
    parts, done = [], 0
    with evaluating(network), outside_autocast():
        for chunk in chunks(pool, ids):
            parts.append(in_halves(lambda some: network(pool.fetch(some)).cpu(), chunk))
            done += len(chunk)
            listener.advance("Predicting", done, len(ids))
    return torch.cat(parts)


def predict_probabilities(network: nn.Module, pool: Pool, listener: Listener = SILENT) -> Tensor:
    return predict_logits(network, pool, torch.arange(len(pool), device=pool.device), listener).softmax(-1)
