"""The processes that torchrun started, and what they tell one another. Alone, each function does nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from halflit.errors import InputError
from halflit.support.packing import pack, unpack

PATIENCE = timedelta(minutes=10)  # for a machine that falls silent; one that closes its sockets is noticed at once
LAUNCH_VARIABLES = ("WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT")  # clusters set some of them for any job

T = TypeVar("T")
_is_joined = ContextVar("is_joined", default=False)


@contextmanager
def joined() -> Iterator[None]:
    """Within this block, the processes of one torchrun job share the work. Each must make the same calls."""
    is_launched = all(map(os.environ.get, LAUNCH_VARIABLES)) and os.environ["WORLD_SIZE"] != "1"
    starts = is_launched and not distributed.is_initialized()
    if starts:
        if torch.accelerator.is_available():
            torch.accelerator.set_device_index(int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count())
        with _naming_lost_ranks():
            has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()  # Windows has none
            distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=PATIENCE)
    token = _is_joined.set(distributed.is_initialized())
    try:
        yield
    finally:
        _is_joined.reset(token)
        if starts:
            distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if _is_joined.get() else 0


def count() -> int:
    return distributed.get_world_size() if _is_joined.get() else 1


def total(values: Tensor) -> Tensor:
    """In place, the sum over all ranks."""
    return sum_over_ranks(values) if count() > 1 else values


def sum_over_ranks(values: Tensor) -> Tensor:
    """`total` for backward passes, which may run on a thread that has not joined."""
    with _naming_lost_ranks():
        distributed.all_reduce(values)
    return values


def anywhere(condition: bool) -> bool:
    return condition if count() == 1 else bool(total(torch.tensor(int(condition))))


def gathered(value: T) -> list[T]:
    return [agreed(value, source) for source in range(count())]


def agreed(value: T, source: int = 0) -> T:
    """One rank's value, which must be one that `pack` takes. Tensors arrive on the CPU."""
    if count() == 1:
        return value
    content = bytearray(pack(value) if rank() == source else 0)
    length = int(total(torch.tensor(len(content))))
    content = content or bytearray(length)
    with _naming_lost_ranks():
        distributed.broadcast(torch.frombuffer(content, dtype=torch.uint8), source)
    return unpack(bytes(content))


@contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = re.split(r"\. |\n", re.sub(r"^\[.*?\] ", "", str(error)))[0]  # gloo begins with its source file
        raise InputError(
            f"Another process of this job has stopped or cannot be reached ({reason:.200}). "
            "Look at its output, and launch the job again with --resume."
        ) from error
