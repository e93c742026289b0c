"""Texts as tokens, or images as pixels, for a pretrained model that is trained further."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import torch
from PIL import Image

from halflit.data.media import PLURALS, File
from halflit.encoders.encoded import EncodedRows, Encoder, Piece
from halflit.encoders.lookup import items_of, only_column
from halflit.encoders.pretrained import Embedder
from halflit.encoders.pretrained.text import PADDING
from halflit.progress import Listener
from halflit.support.randomness import CPU
from halflit.support.temporary import slices

_tower = lru_cache(maxsize=1)(Embedder.new_tower)  # only for its preprocessing


@dataclass(frozen=True)
class Trainable(Encoder):
    name: ClassVar[str] = "trainable"
    column: str
    embedder: Embedder
    sides: list[int]  # of one input
    width: int  # of the model's vectors

    @classmethod
    def fit(cls, X: Any, column: str, embedder: Embedder, listener: Listener) -> tuple[Self, EncodedRows]:
        tower, is_text = _tower(embedder), embedder.medium == "text"
        example = tower.prepare("a " * 10_000 if is_text else File("", Image.new("RGB", (64, 64))))
        with torch.no_grad():
            encoder = cls(column, embedder, list(example.shape), tower.embed([example]).shape[1])
        return encoder, encoder.encode(X, listener)

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        return replace(cls(**description), embedder=Embedder.restore(description["embedder"]))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sides)

    @property
    def column_names(self) -> list[str]:
        return [self.column]

    @property
    def embedders(self) -> list[Embedder]:
        return [self.embedder]

    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        medium = self.embedder.medium
        items, unreadable = items_of(only_column(X, self.column, medium), medium, alone=True)
        blank = torch.tensor(PADDING, dtype=torch.int32) if medium == "text" else torch.tensor(0, dtype=torch.uint8)
        for place in slices(len(items), self.shape):
            rows = blank.repeat(len(items[place]), *self.shape)
            chunks = _tower(self.embedder).prepared([item or "" for item in items[place]])
            for row, inputs in enumerate((inputs for chunk in chunks for inputs in chunk), place.start):
                if isinstance(inputs, Exception):
                    unreadable[row] = items[row].failure(inputs)
                else:
                    rows[row - place.start, : len(inputs)] = inputs
                listener.advance(f"Reading {PLURALS[medium]}", row + 1, len(items))
            yield Piece(place, len(items), rows, unreadable)
