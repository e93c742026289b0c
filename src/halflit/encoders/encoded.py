"""What every encoder is, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from halflit.encoders.pretrained import Embedder
from halflit.progress import Listener
from halflit.support.randomness import CPU
from halflit.support.rows import Rows, collect


class Piece(NamedTuple):
    """Consecutive rows of X, encoded."""

    place: slice
    total: int  # the rows of X
    rows: Tensor
    unreadable: dict[int, str]  # by number among the rows of X; it may tell of other pieces too


class EncodedRows(NamedTuple):
    rows: Rows  # zeros where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason

    @classmethod
    def gather(cls, pieces: Iterable[Piece]) -> Self:
        unreadable: dict[int, str] = {}

        def rows() -> Iterator[Tensor]:
            for piece in pieces:
                unreadable.update(piece.unreadable)
                yield piece.rows

        return cls(collect(rows()), unreadable)


@dataclass(frozen=True)
class Encoder(ABC):
    """Its fields are plain values, which are saved as JSON."""

    name: ClassVar[str]

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        return cls(**description)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one encoded row."""

    @property
    def column_names(self) -> list[str]:
        """The columns of a table that it reads."""
        return []

    @property
    def embedders(self) -> list[Embedder]:
        return []

    @abstractmethod
    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        """One or more pieces, in order. `device` runs any pretrained model. The rows come back on the CPU."""

    def encode(self, X: Any, listener: Listener, device: torch.device = CPU) -> EncodedRows:
        return EncodedRows.gather(self.stream(X, listener, device))
