"""Working on large arrays a piece at a time, with temporary files in place of memory."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

from halflit.errors import InputError

RESIDENT = 256 << 20  # bytes; a larger array goes to a file
PIECE_ROWS, PIECE_VALUES = 8192, 1 << 23


def is_large(size: int) -> bool:
    return size > RESIDENT


def slices(rows: int, shape: Iterable[int] = ()) -> list[slice]:
    """Pieces of `rows` rows of this shape, each small enough to copy freely."""
    size = min(max(PIECE_VALUES // max(math.prod(shape), 1), 1), PIECE_ROWS)
    return [slice(start, min(start + size, rows)) for start in range(0, rows or 1, size)]


@contextmanager
def writing_scratch() -> Iterator[None]:
    """Scratch files are written, never filled through a memory map, where a full disk would kill the process."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Large data needs scratch space, and {tempfile.gettempdir()} has none: {error.strerror or error}. "
            "Free some space, or name another folder in TMPDIR."
        ) from error


def mapped(content: Iterable[bytes], dtype: np.dtype, shape: tuple[int, ...], order: Literal["C", "F"]) -> np.ndarray:
    """A read-only array in a nameless file, which goes when the array does."""
    with writing_scratch(), tempfile.TemporaryFile() as file:
        file.writelines(content)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order=order)
