"""Warps of image batches, with a draw for each row."""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from halflit.support.settings import Fraction, NonNegative, Settings

KNOTS = 4  # along each side of the mesh that bends an image


def warp(images: Tensor, maps: Tensor) -> Tensor:
    """Resample (rows, channels, height, width) images through maps from output to input position.

    A map is a (2, 3) affine matrix, optionally followed by a column for each knot's displacement.
    Positions run from -1 to 1 along the longer side, so that a rotation is rigid at any aspect ratio.
    """
    rows, _, height, width = images.shape
    with torch.autocast(images.device.type, enabled=False):  # bf16 cannot place a pixel
        basis, extent = _basis(height, width, images.device)
        grid = ((maps / extent) @ basis[: maps.shape[-1]]).view(rows, 2, height, width).permute(0, 2, 3, 1)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def shift_whole_pixels(images: Tensor, most: int, *, mirror: bool) -> Tensor:
    """Unlike `warp`, this blurs nothing. The edges are reflected."""
    rows, _, height, width = images.shape
    down, across = min(most, height - 1), min(most, width - 1)
    if mirror:
        images = torch.where(torch.rand(rows, 1, 1, 1, device=images.device) < 0.5, images.flip(3), images)
    windows = (
        functional.pad(images, (across, across, down, down), mode="reflect").unfold(2, height, 1).unfold(3, width, 1)
    )
    tops, lefts = (torch.randint(2 * reach + 1, (rows,), device=images.device) for reach in (down, across))
    return windows[torch.arange(rows, device=images.device), :, tops, lefts]


@lru_cache(maxsize=8)
def _basis(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each pixel: x, y, 1 and the pull of each knot. Also the image's half-width and half-height."""
    side = max(height, width)
    across, down = ((torch.arange(size) * 2 + 1 - size) / side for size in (width, height))
    affine = torch.stack([across.repeat(height), down.repeat_interleave(width), torch.ones(height * width)])
    knots = torch.eye(KNOTS**2).view(1, -1, KNOTS, KNOTS)
    pulls = functional.interpolate(knots, (height, width), mode="bicubic")[0].flatten(1)
    return torch.cat([affine, pulls]).to(device), torch.tensor([[width], [height]], device=device) / side


@dataclass(frozen=True, kw_only=True)
class RandomWarp(Settings):
    """The weak augmentation for images. Each limit is the largest change in either direction."""

    shift: Fraction = 0.08  # share of the longer side
    rotate: NonNegative = 10.0  # degrees
    zoom: Fraction = 0.12  # for each axis alone
    shear: NonNegative = 0.15
    bend: Fraction = 0.03  # how far each knot of a smooth mesh moves, as a share of the longer side
    mirror: bool = False  # wrong for digits and text, so never assumed

    def __call__(self, images: Tensor) -> Tensor:
        if not (self.rotate or self.zoom or self.shear or self.bend):
            return shift_whole_pixels(images, round(self.shift * max(images.shape[2:])), mirror=self.mirror)
        draws = torch.rand(7, len(images), device=images.device) * 2 - 1
        angle, shear = draws[0] * math.radians(self.rotate), draws[1] * self.shear
        (wide, tall), (right, down) = 1 + draws[2:4] * self.zoom, draws[4:6] * 2 * self.shift
        if self.mirror:
            wide = wide.copysign(draws[6])
        cos, sin = angle.cos(), angle.sin()
        entries = [wide * cos, tall * (shear * cos - sin), right, wide * sin, tall * (shear * sin + cos), down]
        bends = images.new_empty(len(images), 2, KNOTS**2).uniform_(-2 * self.bend, 2 * self.bend)
        return warp(images, torch.cat([torch.stack(entries, 1).view(-1, 2, 3), bends], 2))
