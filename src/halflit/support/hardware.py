"""The device, the precision and the memory layout that make a network fast."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import nn

from halflit.errors import InputError

Precision = Literal["auto", "fp32", "bf16"]


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; with None or "auto", the accelerator if there is one."""
    if name in (None, "auto"):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch's choice differs by backend
        reason = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"The device {name!r} cannot be used: {reason}. Try 'auto' or 'cpu'.") from error


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only the hardware's own instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def uses_bf16(device: torch.device, precision: Precision) -> bool:
    return precision == "bf16" or (precision == "auto" and has_native_bf16(device))


def prefer_channels_last(network: nn.Module, trial: Callable[[], object]) -> None:
    """Channels-last kernels make the activations after them channels-last too, and convolutions faster.

    A network that calls `view` on such activations fails `trial`, and keeps the default layout.
    """
    _set_layout(network, torch.channels_last)
    try:
        trial()
    except RuntimeError:
        _set_layout(network, torch.contiguous_format)


def _set_layout(network: nn.Module, layout: torch.memory_format) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.clone(memory_format=layout)
