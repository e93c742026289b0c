"""Rows with stable ids, and the views that methods draw of them."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from halflit.augment.neighbours import TowardNeighbours
from halflit.errors import InputError
from halflit.methods import Batch
from halflit.support.hardware import widest_float
from halflit.support.randomness import CPU
from halflit.support.rows import Rows, StoredRows

Augmentation = Callable[[Tensor], Tensor]


class Pool:
    """All rows of a run, labelled or not. A row's id is its position.

    Args:
        rows: a tensor or array, which stays resident, or a map-style `Dataset` of inputs or of tuples that begin
            with the input. uint8 is read as pixels and scaled to 0..1, one batch at a time.
        weak: a function from a batch to an augmented batch. The default changes nothing.
        strong: the same, applied on top of `weak` for the methods that want a harder view.
    """

    def __init__(self, rows: Any, *, weak: Augmentation | None = None, strong: Augmentation | None = None) -> None:
        self.rows = torch.as_tensor(rows).detach() if isinstance(rows, np.ndarray | Tensor) else rows
        self.weak, self.strong = weak or _unchanged, strong or _unchanged
        self.device = self.rows.device if isinstance(self.rows, Tensor) else CPU

    def __len__(self) -> int:
        return len(self.rows)

    def to(self, device: torch.device) -> Self:
        moved = copy(self)
        moved.device = device
        if isinstance(self.rows, Tensor) and self.rows.dtype == torch.float64:
            moved.rows = self.rows.to(widest_float(device)).to(device)
        elif isinstance(self.rows, Rows):
            moved.rows = self.rows.to(device)
        return moved

    def fetch(self, ids: Tensor) -> Tensor:
        """The inputs of these rows on the pool's device: float32, or integers such as token ids as they are."""
        if isinstance(self.rows, Tensor):
            inputs = self.rows[ids]
        elif isinstance(self.rows, StoredRows):
            inputs = self.rows[ids].to(self.device)
        else:
            items = [_input_of(self.rows[row]) for row in ids.tolist() or [0]]
            inputs = default_collate(items)[: len(ids)]
            inputs = (inputs.float() if inputs.is_floating_point() else inputs).to(self.device)
        if inputs.dtype == torch.uint8:
            return inputs / 255
        return inputs.float() if inputs.is_floating_point() else inputs

    def batch(self, ids: Tensor) -> Batch:
        inputs = self.fetch(ids)
        return Batch(ids, inputs, lambda: self._view(ids, inputs), lambda: self.strong(self._view(ids, inputs)))

    def _view(self, ids: Tensor, inputs: Tensor) -> Tensor:
        return self.weak(inputs.clone())  # an augmentation that works in place must not change the other views


class NeighbourPool(Pool):
    """A pool of float vectors, whose views first move toward neighbouring rows."""

    def __init__(
        self, rows: Rows, toward: TowardNeighbours, neighbours: Callable[[int, torch.device], Tensor], **views: Any
    ) -> None:
        super().__init__(rows, **views)
        self.toward, self._neighbours = toward, neighbours

    def _view(self, ids: Tensor, inputs: Tensor) -> Tensor:
        neighbours = self._neighbours(self.toward.neighbours, self.device)
        return self.weak(self.toward(inputs, neighbours[ids], self.rows))


def _input_of(item: Any) -> Any:
    first = item[0] if isinstance(item, tuple | list) else item
    if not isinstance(first, Tensor | np.ndarray):
        raise InputError(f"A Dataset must give a tensor, or a tuple that begins with one, not {type(first).__name__}.")
    return first


def _unchanged(inputs: Tensor) -> Tensor:
    return inputs
