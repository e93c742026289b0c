"""Augmentation for text, as (rows, tokens, channels) embeddings whose last channel says that a token is there."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.support.settings import Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class DropTokens(Settings):
    """The weak augmentation: single tokens are hidden."""

    drop: Fraction = 0.05

    def __call__(self, rows: Tensor) -> Tensor:
        return _hide(rows, torch.rand_like(rows[..., 0]) < self.drop)


@dataclass(frozen=True, kw_only=True)
class DropSpan(Settings):
    """The strong augmentation: a run of tokens is hidden."""

    span: Fraction = 0.3  # of each text

    def __call__(self, rows: Tensor) -> Tensor:
        present = rows[..., -1]
        places = present.cumsum(1) / present.sum(1, keepdim=True).clamp(min=1)
        starts = torch.rand_like(places[:, :1]) * (1 - self.span)
        return _hide(rows, (starts < places) & (places <= starts + self.span))


def _hide(rows: Tensor, hidden: Tensor) -> Tensor:
    hidden[:, 0] = False  # some models pool the first token, and none can read an empty text
    return rows.masked_fill(hidden[..., None], 0)
