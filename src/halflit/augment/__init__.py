"""Batched augmentation. Each is a function from a batch to a batch, with a draw for each row."""

from halflit.augment.geometry import RandomWarp
from halflit.augment.neighbours import TowardNeighbours
from halflit.augment.noise import GaussianNoise, SwapNoise
from halflit.augment.sound import SpecAugment, WarpSound
from halflit.augment.strong import RandAugment
from halflit.augment.tokens import DropSpan, DropTokens

__all__ = [
    "DropSpan",
    "DropTokens",
    "GaussianNoise",
    "RandAugment",
    "RandomWarp",
    "SpecAugment",
    "SwapNoise",
    "TowardNeighbours",
    "WarpSound",
]
