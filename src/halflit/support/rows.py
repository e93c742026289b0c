"""Many rows, made a piece at a time and kept in a temporary file once they are large."""

import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from halflit.support.hardware import room_on
from halflit.support.temporary import is_large, slices, writing_scratch

RESIDENT_ON_ACCELERATOR = 4 << 30  # bytes


class StoredRows:
    """Rows in a nameless temporary file, which goes when they do. Indexing gives a tensor on the CPU.

    They are read rather than mapped, so that they never count toward the process's memory.
    """

    def __init__(self, pieces: Iterable[Tensor]) -> None:
        with writing_scratch():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        for piece in pieces:
            if not self._count:  # later pieces may be laid out otherwise
                self._channels_last = _is_channels_last(piece)
            values = (piece.permute(0, 2, 3, 1) if self._channels_last else piece).contiguous().numpy()
            self._count, self._shape, self._dtype = self._count + len(piece), values.shape[1:], values.dtype
            self.shape, unwritten = (self._count, *piece.shape[1:]), values.reshape(-1).view(np.uint8)
            with writing_scratch():
                while len(unwritten):
                    unwritten = unwritten[self._file.write(unwritten.data) :]
        self._row_bytes = math.prod(self._shape) * self._dtype.itemsize

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: Any) -> Tensor:
        """`rows` is a slice, or row numbers from 0."""
        ids = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else torch.as_tensor(rows).cpu().numpy()
        values = np.empty((len(ids), *self._shape), self._dtype)
        flat, size = values.reshape(-1).view(np.uint8).data, self._row_bytes
        starts = np.flatnonzero(np.diff(ids, prepend=-2) != 1).tolist()  # consecutive rows take one read
        for first, (start, stop) in zip(ids[starts].tolist(), pairwise([*starts, len(ids)]), strict=True):
            self._file.seek(first * size)
            unread = flat[start * size : stop * size]
            while len(unread):
                if not (count := self._file.readinto(unread)):
                    raise IndexError(f"There are only {len(self)} rows.")
                unread = unread[count:]
        return torch.from_numpy(values).permute(0, 3, 1, 2) if self._channels_last else torch.from_numpy(values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets a tensor, since it cannot open the file."""
        return torch.from_numpy, (self[:].numpy(),)

    def to(self, device: torch.device) -> Tensor | Self:
        """A tensor on an accelerator that has room for them, and otherwise these rows as they are."""
        if device.type == "cpu" or len(self) * self._row_bytes > min(RESIDENT_ON_ACCELERATOR, room_on(device)):
            return self
        return _joined([piece.to(device) for piece in pieces_of(self)])


Rows = Tensor | StoredRows


def collect(pieces: Iterable[Tensor]) -> Rows:
    """One or more pieces, end to end: a tensor, unless that would be large."""
    pieces, held, size = iter(pieces), [], 0
    for piece in pieces:
        held.append(piece)
        if is_large(size := size + piece.nbytes):
            return StoredRows(chain((held.pop(0) for _ in range(len(held))), pieces))
    return _joined(held)


def pieces_of(rows: Rows, among: np.ndarray | None = None) -> Iterator[Tensor]:
    """All of `rows`, or those with the numbers in `among`."""
    for piece in slices(len(rows if among is None else among), rows.shape[1:]):
        yield rows[piece if among is None else among[piece]]


def _is_channels_last(piece: Tensor) -> bool:
    """Images keep that layout, as convolutions are faster on it."""
    return piece.ndim == 4 and piece.stride(1) <= 1


def _joined(pieces: list[Tensor]) -> Tensor:
    if len(pieces) == 1:
        return pieces[0]
    if _is_channels_last(pieces[0]):
        return torch.cat([piece.permute(0, 2, 3, 1) for piece in pieces]).permute(0, 3, 1, 2)
    return torch.cat(pieces)
