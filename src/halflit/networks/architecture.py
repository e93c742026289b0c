"""What the built-in networks share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor, nn

from halflit.support.settings import Settings

# What a network reads: vectors; pixels or spectrograms from scratch; or the inputs of a model that is fine-tuned.
Regime = Literal["vectors", "pixels", "sounds", "tokens", "photos"]


@dataclass(frozen=True, kw_only=True)
class Architecture(Settings, ABC):
    name: ClassVar[str]
    regimes: ClassVar[tuple[Regime, ...]] = ("pixels", "sounds")

    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        """A fresh network from rows of `shape` to logits."""


class Centre(nn.Module):
    """Pixels from 0..1 to -1..1."""

    def forward(self, images: Tensor) -> Tensor:
        return images * 2 - 1


class GlobalAverage(nn.Module):
    """The mean over positions. Unlike `AdaptiveAvgPool2d`'s, its gradient is channels-last."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).mean((1, 2))
