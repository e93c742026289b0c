"""The device, the precision and the memory layout that make a network fast."""

import warnings
from collections.abc import Callable
from typing import Literal

import torch
from torch import nn

from halflit.errors import InputError

CURE = " Try 'auto' or 'cpu'."
Precision = Literal["auto", "fp32", "bf16"]


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; with None or "auto", the accelerator if there is one and it works."""
    if name in (None, "auto"):
        try:
            return choose_device(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        except InputError as error:  # as with a card that is too old for this build of torch
            warnings.warn(f"{str(error).removesuffix(CURE)} The CPU is used.", stacklevel=2)
            return torch.device("cpu")
    try:
        (trial := torch.zeros(1, device=name)).add(1).cpu()  # copying back waits for the kernel
        return trial.device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch's choice differs by backend
        reason = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"The device {name!r} cannot be used: {reason}.{CURE}") from error


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only the hardware's own instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def uses_bf16(device: torch.device, precision: Precision) -> bool:
    return precision == "bf16" or (precision == "auto" and has_native_bf16(device))


def takes_channels_last(device: torch.device) -> bool:
    """On Apple's GPU, BatchNorm's backward pass fails on it before torch 2.14 (pytorch issues 175189 and 181411)."""
    return device.type != "mps"


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def room_on(device: torch.device) -> float:
    """Bytes that data may take on an accelerator: half of what is free."""
    try:
        return torch.accelerator.get_memory_info(device)[0] / 2
    except (RuntimeError, ValueError):  # not every backend tells
        return 0


def prefer_channels_last(network: nn.Module, trial: Callable[[], object]) -> None:
    """Channels-last kernels make the activations after them channels-last too, and convolutions faster.

    A network that calls `view` on such activations fails `trial`, and keeps the default layout.
    """
    if not all(takes_channels_last(weights.device) for weights in network.parameters()):
        _set_layout(network, torch.contiguous_format)
        return
    _set_layout(network, torch.channels_last)
    try:
        trial()
    except RuntimeError:
        _set_layout(network, torch.contiguous_format)


def _set_layout(network: nn.Module, layout: torch.memory_format) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.clone(memory_format=layout)
