"""RandAugment (https://arxiv.org/abs/1909.13719) and cutout, as FixMatch uses them, drawn for each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.augment import colour
from halflit.augment.geometry import warp
from halflit.support.settings import Settings, Share, Whole

# Each takes images and a signed amount from -1 to 1 for each.
TONE: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    lambda images, amount: images,
    lambda images, amount: colour.autocontrast(images),
    lambda images, amount: colour.equalise(images),
    lambda images, amount: colour.brightness(images, 1 + 0.9 * amount),
    lambda images, amount: colour.saturation(images, 1 + 0.9 * amount),
    lambda images, amount: colour.contrast(images, 1 + 0.9 * amount),
    lambda images, amount: colour.sharpness(images, 1 + 0.9 * amount),
    lambda images, amount: colour.posterise(images, 8 - (4 * amount.abs()).round()),
    lambda images, amount: colour.solarise(images, 1 - amount.abs()),
)
MOVES = 5  # rotation, and shear and translation along each axis
OPERATIONS = len(TONE) + MOVES


@dataclass(frozen=True, kw_only=True)
class RandAugment(Settings):
    """The strong augmentation for images from 0 to 1."""

    operations: Whole = 2  # a row
    magnitude: Share = 1.0  # each operation's amount is uniform up to this
    cutout: Share = 0.5  # the largest side of the grey square, as a share of the image's

    def __call__(self, images: Tensor) -> Tensor:
        images = images.clamp(0, 1)
        for _ in range(self.operations):
            images = _one_operation_each(images, self.magnitude)
        return cut_out(images, self.cutout)


def cut_out(images: Tensor, largest: float) -> Tensor:
    rows, _, height, width = images.shape
    down, across, size = torch.rand(3, rows, 1, 1, 1, device=images.device)
    half = size * largest * min(height, width) / 2
    in_rows = (torch.arange(height, device=images.device)[:, None] + 0.5 - down * height).abs() < half
    in_columns = (torch.arange(width, device=images.device) + 0.5 - across * width).abs() < half
    return images.masked_fill(in_rows & in_columns, 0.5)


def _one_operation_each(images: Tensor, magnitude: float) -> Tensor:
    """Deal the rows at random into equal hands, one for each operation, so that no shape depends on a draw."""
    hand = math.ceil(len(images) / OPERATIONS)
    deal = torch.randperm(OPERATIONS * hand, device=images.device)
    hands = images[deal % len(images)].unflatten(0, (OPERATIONS, hand))
    amounts = images.new_empty(OPERATIONS, hand, 1, 1, 1).uniform_(-magnitude, magnitude)
    toned = [operation(hands[number], amounts[number]) for number, operation in enumerate(TONE)]
    moved = warp(hands[-MOVES:].flatten(0, 1), _maps(amounts[-MOVES:].flatten(1)))
    return torch.cat([*toned, moved])[deal.argsort()[: len(images)]]


def _maps(amounts: Tensor) -> Tensor:
    maps = torch.eye(2, 3, device=amounts.device).repeat(*amounts.shape, 1, 1)
    angle = amounts[0] * math.radians(30)
    maps[0, :, :, :2] = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    maps[1, :, 0, 1], maps[2, :, 1, 0] = 0.3 * amounts[1:3]
    maps[3, :, 0, 2], maps[4, :, 1, 2] = 0.6 * amounts[3:5]  # 30% of a side that is 2 long
    return maps.flatten(0, 1)
