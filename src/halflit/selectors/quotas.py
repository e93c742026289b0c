"""Limits on how many rows of each predicted class a subset may hold."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from halflit.ingredients.ordering import rank_within


class Quotas(NamedTuple):
    classes: Tensor  # of each row
    room: Tensor  # for each class

    @classmethod
    def fair(cls, logits: Tensor, count: int) -> Self:
        """A class may take its share of the rows or an equal share, whichever is larger."""
        classes, kinds = logits.argmax(1), logits.shape[1]
        shares = classes.bincount(minlength=kinds).clamp(min=len(classes) // kinds)
        return cls(classes, -(-shares * count // len(classes)))

    def capacity(self) -> int:
        return int(torch.minimum(self.room, self._tally(self.classes)).sum())

    def admit(self, ranked: Tensor) -> Tensor:
        """Those of the rows that fit, when each class takes its rows in this order."""
        classes = self.classes[ranked]
        return ranked[rank_within(classes) < self.room[classes]]

    def without(self, taken: Tensor) -> Self:
        return self._replace(room=self.room - self._tally(self.classes[taken]))

    def _tally(self, classes: Tensor) -> Tensor:
        return classes.bincount(minlength=len(self.room))
