"""Batched augmentation. Each is a function from a batch to a batch, with a draw for each row."""

from halflit.augment.geometry import RandomWarp
from halflit.augment.noise import GaussianNoise

__all__ = ["GaussianNoise", "RandomWarp"]
