"""Running out of memory, on the CPU or on an accelerator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from halflit.errors import OutOfMemory

SIGNS = ("out of memory", "can't allocate memory", "not enough memory")  # MPS and the CPU raise a plain RuntimeError


def _is_exhaustion(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error) for sign in SIGNS)


def in_halves(run: Callable[[Any], Tensor], batch: Any) -> Tensor:
    """`run(batch)`, on ever smaller parts of it for as long as memory runs out."""
    try:
        return run(batch)
    except (MemoryError, RuntimeError) as error:
        if len(batch) < 2 or not _is_exhaustion(error):
            raise
    return torch.cat([in_halves(run, half) for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :])])


@contextmanager
def naming_exhaustion() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, OutOfMemory) or not _is_exhaustion(error):
            raise
        raise OutOfMemory(
            "The run ran out of memory. Lower the settings batch_size and unlabelled_batch_size, or the committee's "
            "studied_rows; give fewer rows or classes; or, on an accelerator, try --device cpu."
        ) from error
