"""RandAugment's changes of tone and colour. Images run from 0 to 1, and each row has its own amount."""

import torch
from torch import Tensor
from torch.nn import functional


def autocontrast(images: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def equalise(images: Tensor) -> Tensor:
    """Map each channel's levels to their cumulative share, with the darkest at 0."""
    levels = (images * 255).round().long().flatten(2)
    counts = images.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, images.new_ones(levels.shape))
    ranks = counts.cumsum(2).gather(2, levels).view(images.shape)
    return torch.where(ranks.amin((2, 3), keepdim=True) < levels.shape[2], autocontrast(ranks), images)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(torch.zeros_like(images), images, factor)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(_grey(images), images, factor)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(_grey(images).mean((2, 3), keepdim=True), images, factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    box = functional.avg_pool2d(functional.pad(images, (1, 1, 1, 1), mode="replicate"), 3, stride=1)
    return _blend((9 * box + 4 * images) / 13, images, factor)


def posterise(images: Tensor, bits: Tensor) -> Tensor:
    step = 2 ** (8 - bits)
    return ((images * 255).round() / step).floor() * step / 255


def solarise(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.where(images > threshold, 1 - images, images)


def _blend(degraded: Tensor, images: Tensor, factor: Tensor) -> Tensor:
    return degraded.lerp(images, factor).clamp_(0, 1)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] != 3:
        return images
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]
