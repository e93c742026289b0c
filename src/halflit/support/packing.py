"""Nested lists and dicts of tensors and plain values, as safetensors bytes. Nothing is pickled."""

import json
from hashlib import sha256
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

OUTLINE, CHECKSUM, REFERENCE = "outline", "sha256", "$tensor"


def pack(value: Any) -> bytes:
    """The tensors are numbered, and one more holds the JSON that refers to them. Tuples come back as lists."""
    tensors: dict[str, Tensor] = {}

    def refer(part: Any) -> Any:
        if not isinstance(part, Tensor):
            return part.item()  # a NumPy number
        tensors[name := str(len(tensors))] = part.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {REFERENCE: name}

    tensors[OUTLINE] = _bytes(json.dumps(value, default=refer).encode())
    return save(tensors | {CHECKSUM: _checksum(tensors)})


def unpack(content: bytes) -> Any:
    tensors = load(content)
    if not tensors.pop(CHECKSUM).equal(_checksum(tensors)):
        raise ValueError("its checksum does not match")
    return json.loads(
        tensors[OUTLINE].numpy().tobytes(),
        object_hook=lambda part: tensors[part[REFERENCE]] if REFERENCE in part else part,
    )


def _checksum(tensors: dict[str, Tensor]) -> Tensor:
    hasher = sha256()
    for name in sorted(tensors):
        hasher.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return _bytes(hasher.digest())


def _bytes(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def moments_of(optimiser: torch.optim.Optimizer) -> list[dict[str, Tensor]]:
    return [optimiser.state.get(weights, {}) for group in optimiser.param_groups for weights in group["params"]]


def restore_moments(optimiser: torch.optim.Optimizer, moments: list[dict[str, Tensor]]) -> None:
    state = {number: own for number, own in enumerate(moments) if own}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    for weights, own in optimiser.state.items():  # fused kernels take a moment to be laid out like its weights
        own.update({name: torch.empty_like(weights).copy_(part) for name, part in own.items() if name != "step"})
