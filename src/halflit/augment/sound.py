"""Augmentation for (rows, 1, bands, frames) spectrograms, in which 0 is silence."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from halflit.support.settings import Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class WarpSound(Settings):
    """The weak augmentation: a sound changes in timing, speed, pitch and brightness."""

    stretch: Fraction = 0.2  # the largest change of speed, and half the largest move in time
    pitch: Fraction = 0.03  # the largest move, as a share of the bands
    tilt: Fraction = 0.15  # the largest change of level at the lowest and highest bands

    def __call__(self, sounds: Tensor) -> Tensor:
        speed, delay, pitch, tilt, gain = torch.rand(5, len(sounds), device=sounds.device) * 2 - 1
        zero = torch.zeros_like(speed)
        moves = [1 + self.stretch * speed, zero, self.stretch * delay, zero, zero + 1, 2 * self.pitch * pitch]
        grid = functional.affine_grid(torch.stack(moves, 1).view(-1, 2, 3), list(sounds.shape), align_corners=False)
        slope = torch.linspace(-1, 1, sounds.shape[2], device=sounds.device)[:, None]
        levels = self.tilt * (tilt.view(-1, 1, 1, 1) * slope + gain.view(-1, 1, 1, 1))
        return functional.grid_sample((sounds + levels * (sounds > 0)).clamp(0, 1), grid, align_corners=False)


@dataclass(frozen=True, kw_only=True)
class SpecAugment(Settings):
    """The strong augmentation (Park et al., https://arxiv.org/abs/1904.08779): bands and frames are silenced."""

    silence: Fraction = 0.25  # the longest run, as a share of each side

    def __call__(self, sounds: Tensor) -> Tensor:
        bands, frames = (self._run(len(sounds), side, sounds.device) for side in sounds.shape[2:])
        return sounds.masked_fill(bands[:, None, :, None] | frames[:, None, None, :], 0)

    def _run(self, rows: int, side: int, device: torch.device) -> Tensor:
        centres, lengths = torch.rand(2, rows, 1, device=device)
        return (torch.linspace(0, 1, side, device=device) - centres).abs() < lengths * self.silence / 2
