"""Images as small uint8 tensors, for networks that train from scratch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch

from halflit.data.frames import NAMELESS, is_image_array
from halflit.data.images import decode, sizes
from halflit.data.kinds import as_files
from halflit.data.media import File, as_file, as_pixels
from halflit.encoders.encoded import Encoded, Encoder
from halflit.encoders.lookup import only_column
from halflit.errors import InputError
from halflit.progress import Listener
from halflit.randomness import CPU
from halflit.settings import Count, Settings

SIZE_SAMPLE = 200
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)

Images = np.ndarray | list[File]  # the array is (rows, height, width, channels) uint8


@dataclass(frozen=True, kw_only=True)
class PixelSettings(Settings):
    image_size: Count = 32  # larger images are shrunk until their longer side is this


@dataclass(frozen=True)
class Pixels(Encoder):
    name: ClassVar[str] = "pixels"
    channels: int
    height: int
    width: int
    column: str = NAMELESS

    @classmethod
    def fit(cls, X: Any, column: str, settings: PixelSettings, listener: Listener) -> tuple[Self, Encoded]:
        """Take the median shape of the images, and colour if any of them has it."""
        images = _as_images(X, column)
        typical = typical_size(_as_files(images[:: max(1, len(images) // SIZE_SAMPLE)]), settings.image_size)
        height, width = (max(1, round(side * min(1, settings.image_size / typical.max()))) for side in typical)
        pixels, unreadable = _resize(images, (height, width), listener)
        encoder = cls(pixels.shape[-1], height, width, column)
        return encoder, Encoded(encoder._tensor(pixels), unreadable)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels, self.height, self.width

    def encode(self, X: Any, listener: Listener, device: torch.device = CPU) -> Encoded:
        if len(getattr(X, "shape", ())) == 3 and X.shape[-1] == 3 != self.width:
            raise InputError(f"An array of shape {tuple(X.shape)} looks like one image. Give a list of images.")
        pixels, unreadable = _resize(_as_images(X, self.column), (self.height, self.width), listener)
        return Encoded(self._tensor(pixels), unreadable)

    def _tensor(self, pixels: np.ndarray) -> torch.Tensor:
        if pixels.shape[-1] > self.channels:
            pixels = (pixels @ LUMA).round().astype(np.uint8)
        return torch.from_numpy(np.require(pixels, requirements=["C", "W"])).permute(0, 3, 1, 2).expand(-1, *self.shape)


def typical_size(files: Sequence[File], fallback: int) -> np.ndarray:
    """The median height and width."""
    return np.median(sizes(files) or [(fallback, fallback)], axis=0)


def _as_images(X: Any, column: str) -> Images:
    return as_pixels(np.asarray(X)) if is_image_array(X) else as_files(only_column(X, column, "image"))


def _as_files(images: Images) -> list[File]:
    return [as_file(image, f"row {row}") for row, image in enumerate(images)]


def _resize(images: Images, size: tuple[int, int], listener: Listener) -> tuple[np.ndarray, dict[int, str]]:
    if isinstance(images, np.ndarray) and images.shape[1:] in ((*size, 1), (*size, 3)):
        return images, {}
    return decode(_as_files(images), size, listener)
