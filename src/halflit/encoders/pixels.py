"""Images as small uint8 tensors, for networks that train from scratch."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image

from halflit.data.images import ImageFile, decode, sizes
from halflit.encoders.encoded import Encoded
from halflit.errors import InputError
from halflit.progress import Listener
from halflit.settings import Count, Settings

SIZE_SAMPLE = 200
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
FILE_LIKE = (str, PathLike, bytes, ImageFile, Image.Image)


@dataclass(frozen=True, kw_only=True)
class PixelSettings(Settings):
    image_size: Count = 32  # larger images are shrunk until their longer side is this


@dataclass(frozen=True)
class Pixels:
    name: ClassVar[str] = "pixels"
    channels: int
    height: int
    width: int

    @classmethod
    def fit(cls, X: Any, settings: PixelSettings, listener: Listener) -> tuple[Self, Encoded]:
        """Take the median shape of the images, and colour if any of them has it."""
        images = _as_images(X)
        sample = _as_files(images[:: max(1, len(images) // SIZE_SAMPLE)])
        typical = np.median(sizes(sample) or [(settings.image_size,) * 2], axis=0)
        height, width = (max(1, round(side * min(1, settings.image_size / typical.max()))) for side in typical)
        pixels, unreadable = _resize(images, (height, width), listener)
        encoder = cls(pixels.shape[-1], height, width)
        return encoder, Encoded(encoder._tensor(pixels), unreadable)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels, self.height, self.width

    def encode(self, X: Any, listener: Listener) -> Encoded:
        if not holds_images(X):
            raise InputError("This model was trained on images. Give image files, or an array of images.")
        if len(getattr(X, "shape", ())) == 3 and X.shape[-1] == 3 != self.width:
            raise InputError(f"An array of shape {tuple(X.shape)} looks like one image. Give a list of images.")
        pixels, unreadable = _resize(_as_images(X), (self.height, self.width), listener)
        return Encoded(self._tensor(pixels), unreadable)

    def _tensor(self, pixels: np.ndarray) -> torch.Tensor:
        if pixels.shape[-1] > self.channels:
            pixels = (pixels @ LUMA).round().astype(np.uint8)
        return torch.from_numpy(np.require(pixels, requirements=["C", "W"])).permute(0, 3, 1, 2).expand(-1, *self.shape)


def holds_images(X: Any) -> bool:
    if len(getattr(X, "shape", ())) > 1:
        return len(X.shape) > 2
    first = next(iter(X), 0)
    return isinstance(first, FILE_LIKE) or np.ndim(first) > 1


def _as_images(X: Any) -> np.ndarray | list[ImageFile]:
    """Files, or one (rows, height, width, channels) uint8 array."""
    if len(getattr(X, "shape", ())) > 2:
        return _as_pixels(np.asarray(X))
    return [_as_file(item, row) for row, item in enumerate(X)]


def _as_file(item: Any, row: int) -> ImageFile:
    if isinstance(item, ImageFile):
        return item
    if isinstance(item, str | PathLike):
        return ImageFile(str(item), Path(item))
    if isinstance(item, Image.Image):
        return ImageFile(f"row {row}", item)
    if np.ndim(item) > 1:
        item = _as_pixels(np.asarray(item)[None])[0]
        return ImageFile(f"row {row}", item[..., 0] if item.shape[-1] == 1 else item)
    return ImageFile(f"row {row}", item if isinstance(item, bytes) else b"")


def _as_files(images: np.ndarray | list[ImageFile]) -> list[ImageFile]:
    return [_as_file(image, row) for row, image in enumerate(images)]


def _as_pixels(array: np.ndarray) -> np.ndarray:
    array = array[..., None] if array.ndim == 3 else array
    if array.ndim == 4 and array.shape[-1] not in (1, 3, 4) and array.shape[1] in (1, 3, 4):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[-1] not in (1, 3, 4) or not array.size:
        raise InputError(f"An array of shape {array.shape} is not images of 1, 3 or 4 channels.")
    if array.dtype == np.uint8:
        return array
    top = 255 if array.dtype.kind in "iu" else 1
    if not 0 <= array.min() <= array.max() <= top:
        raise InputError(
            f"Pixels run from {array.min():g} to {array.max():g} as {array.dtype}. "
            "Give integers from 0 to 255, or floats from 0 to 1."
        )
    return np.rint(array * np.float32(255 / top)).astype(np.uint8)


def _resize(
    images: np.ndarray | list[ImageFile], size: tuple[int, int], listener: Listener
) -> tuple[np.ndarray, dict[int, str]]:
    if isinstance(images, np.ndarray) and images.shape[1:] in ((*size, 1), (*size, 3)):
        return images, {}
    return decode(_as_files(images), size, listener)
