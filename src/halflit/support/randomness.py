"""Random draws that depend on a seed and a purpose alone, and leave the caller's generators as found."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b

import torch

CPU = torch.device("cpu")


def derive_seed(*keys: object) -> int:
    return int.from_bytes(blake2b("/".join(map(str, keys)).encode(), digest_size=7).digest())


def draw_seed() -> int:
    """A seed from the global generator."""
    return int(torch.randint(2**31, ()))


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the global generators for a block, since dropout and `Beta` take no generator of their own."""
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if accelerators:
            torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
