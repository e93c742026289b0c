"""What every encoder is, and what it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from halflit.pretrained import Embedder
from halflit.progress import Listener
from halflit.randomness import CPU


class Encoded(NamedTuple):
    rows: Tensor  # zeros where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason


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
    def encode(self, X: Any, listener: Listener, device: torch.device = CPU) -> Encoded:
        """`device` runs any pretrained model. The rows come back on the CPU."""
