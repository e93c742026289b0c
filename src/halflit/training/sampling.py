"""Which rows each step draws."""

import math

import torch
from torch import Tensor

from halflit.support.randomness import derive_seed

BATCHES_A_SHUFFLE = 256  # at least, so that a handful of rows is not reshuffled at every step


class Batches:
    """Shuffled passes over `rows`. A batch is a pure function of the rows, the seed and its number."""

    def __init__(self, rows: Tensor, size: int, seed: int) -> None:
        self.rows, self.size, self.seed = rows, size, seed
        self._passes = math.ceil(BATCHES_A_SHUFFLE * size / max(len(rows), 1))
        self._shuffle, self._order = -1, rows

    def __getitem__(self, number: int) -> Tensor:
        if not len(self.rows):
            return self.rows
        shuffle, position = divmod(number, self._passes * len(self.rows) // self.size)
        if shuffle != self._shuffle:
            generator = torch.Generator().manual_seed(derive_seed(self.seed, shuffle))
            order = torch.rand(self._passes, len(self.rows), generator=generator).argsort(dim=1, stable=True)
            self._shuffle, self._order = shuffle, self.rows[order.flatten()]
        return self._order[position * self.size : (position + 1) * self.size]
