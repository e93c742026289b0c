"""Images as small uint8 tensors, for networks that train from scratch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch

from halflit.data.frames import NAMELESS, is_image_array
from halflit.data.images import WORTH_PROCESSES, Levels, decode, levels_of, sizes
from halflit.data.kinds import as_files
from halflit.data.media import File, as_file, as_pixels
from halflit.encoders.encoded import EncodedRows, Encoder, Piece
from halflit.encoders.lookup import only_column
from halflit.errors import InputError
from halflit.progress import Listener, PartOf
from halflit.support.randomness import CPU
from halflit.support.rows import collect, pieces_of
from halflit.support.settings import Count, Settings
from halflit.support.temporary import slices

SIZE_SAMPLE = 200
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)

Images = np.ndarray | list[File]  # an array is as the user gave it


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
    levels: Levels = None

    @classmethod
    def fit(cls, X: Any, column: str, settings: PixelSettings, listener: Listener) -> tuple[Self, EncodedRows]:
        """Take the median shape of the images, and colour if any of them has it."""
        images = _as_images(X, column)
        sample = _as_files(images[:: max(1, len(images) // SIZE_SAMPLE)])
        typical, levels = typical_size(sample, settings.image_size), levels_of(sample)
        height, width = (max(1, round(side * min(1, settings.image_size / typical.max()))) for side in typical)
        channels = 1

        def in_colour() -> Iterator[Piece]:
            nonlocal channels
            for piece in _resized(images, (height, width), levels, listener):
                channels = max(channels, piece.rows.shape[1])
                yield piece._replace(rows=piece.rows.expand(-1, 3, -1, -1))

        rows, unreadable = EncodedRows.gather(in_colour())
        if channels == 1:
            rows = collect(_channels_first(piece[:, 0, :, :, None].numpy()) for piece in pieces_of(rows))
        return cls(channels, height, width, column, levels), EncodedRows(rows, unreadable)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels, self.height, self.width

    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        if len(getattr(X, "shape", ())) == 3 and X.shape[-1] == 3 != self.width:
            raise InputError(f"An array of shape {tuple(X.shape)} looks like one image. Give a list of images.")
        for piece in _resized(_as_images(X, self.column), (self.height, self.width), self.levels, listener):
            rows = piece.rows
            if rows.shape[1] > self.channels:
                rows = _channels_first((rows.permute(0, 2, 3, 1).numpy() @ LUMA).round().astype(np.uint8))
            yield piece._replace(rows=rows.expand(-1, *self.shape))


def typical_size(files: Sequence[File], fallback: int) -> np.ndarray:
    """The median height and width."""
    return np.median(sizes(files) or [(fallback, fallback)], axis=0)


def _as_images(X: Any, column: str) -> Images:
    return np.asarray(X) if is_image_array(X) else as_files(only_column(X, column, "image"))


def _as_files(images: Images) -> list[File]:
    images = as_pixels(images) if isinstance(images, np.ndarray) else images
    return [as_file(image, f"row {row}") for row, image in enumerate(images)]


def _resized(images: Images, size: tuple[int, int], levels: Levels, listener: Listener) -> Iterator[Piece]:
    """A piece has one channel or three."""
    is_array, processes = isinstance(images, np.ndarray), len(images) >= WORTH_PROCESSES
    for place in slices(len(images), getattr(images, "shape", (0, 3, *size))[1:]):
        pixels: Any = as_pixels(np.asarray(images[place])) if is_array else images[place]
        failures: dict[int, str] = {}
        if not is_array or pixels.shape[1:] not in ((*size, 1), (*size, 3)):
            pixels, failures = decode(_as_files(pixels), size, PartOf(listener, place, len(images)), processes, levels)
        unreadable = {place.start + row: reason for row, reason in failures.items()}
        yield Piece(place, len(images), _channels_first(pixels), unreadable)


def _channels_first(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.require(pixels, requirements=["C", "W"])).permute(0, 3, 1, 2)
