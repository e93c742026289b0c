"""Cells that hold or name a file: an image, a sound or a text."""

import io
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image

from halflit.errors import InputError, first_few
from halflit.progress import Listener

register_heif_opener()

Medium = Literal["image", "audio", "text"]
Content = Path | bytes | np.ndarray | Image.Image

# M4A cannot be decoded, but a person who has them should be told of each file.
SUFFIXES: dict[Medium, str] = {
    "image": "png jpg jpeg jfif webp bmp gif tif tiff pgm ppm pbm avif heic heif",
    "audio": "wav flac ogg oga opus mp3 aif aiff au caf m4a aac",
    "text": "txt",
}
MEDIA = {suffix: medium for medium, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
# Pillow can open more, some of them by running other programs.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
PLURALS = {"text": "texts", "image": "images", "audio": "sounds"}


@dataclass(frozen=True, slots=True)
class File:
    name: str  # for messages
    content: Content

    def read(self) -> bytes:
        """Bytes that differ whenever the content does."""
        if isinstance(self.content, Path):
            return self.content.read_bytes()
        if isinstance(self.content, bytes):
            return self.content
        image = Image.fromarray(self.content) if isinstance(self.content, np.ndarray) else self.content
        return repr((image.mode, image.size, image.getpalette(), image.info)).encode() + image.tobytes()

    def digest(self) -> bytes:
        if not isinstance(self.content, Path):
            return sha256(self.read()).digest()
        with self.content.open("rb") as stream:  # a long recording may be larger than memory
            return file_digest(stream, "sha256").digest()

    def failure(self, error: Exception) -> str:
        return f"{self.name} ({getattr(error, 'strerror', None) or error})"


def medium_by_name(name: str) -> Medium | None:
    _, dot, suffix = name.strip().rpartition(".")
    return MEDIA.get(suffix.lower()) if dot else None


def medium_of(files: Iterable[File]) -> Medium:
    """What most of these files are, by their names or else their content."""
    found = Counter(medium for medium in map(_medium, files) if medium)
    return max(found, key=found.__getitem__, default="image")


def as_file(cell: Any, name: str, folder: Path = Path()) -> File:
    """From a path (relative to `folder`), bytes, a `{bytes, path}` record or an image. A blank is an empty file."""
    if isinstance(cell, dict):
        cell = cell.get("path") if cell.get("bytes") is None else cell["bytes"]
    if isinstance(cell, str):
        cell = cell.strip().replace("\\", "/") if not os.path.lexists(folder / cell) else cell
    if isinstance(cell, str | os.PathLike) and cell:
        return File(str(folder / cell), folder / cell)
    if isinstance(cell, File):
        return cell
    if is_picture(cell):
        pixels = as_pixels(np.asarray(cell)[None])[0]
        return File(name, pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return File(name, cell if isinstance(cell, bytes | Image.Image) else b"")


def is_picture(cell: Any) -> bool:
    """Whether it is a grid of numbers. Nested lists may be outlines or spans of text instead."""
    if isinstance(cell, list) and cell and isinstance(cell[0], list):
        with suppress(ValueError):  # rows of unequal length
            return np.asarray(cell).dtype.kind in "biuf"
    return getattr(cell, "ndim", 0) > 1


def as_pixels(array: np.ndarray) -> np.ndarray:
    """An array of images as (rows, height, width, channels) uint8."""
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


def refuse_unreadable(labelled: dict[int, str]) -> None:
    if labelled:
        raise InputError(f"A labelled file cannot be read: {first_few(labelled.values())}. Replace or remove it.")


def name_skipped(unreadable: dict[int, str], listener: Listener) -> None:
    if unreadable:
        listener.warn(f"Skipped, as unreadable: {first_few(unreadable.values())}.")


def opened(content: Content) -> Any:
    if not isinstance(content, Path | bytes):
        raise ValueError("it is an image or an array, not a file")
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _medium(file: File) -> Medium | None:
    if not isinstance(file.content, Path | bytes):
        return "image"
    if medium := medium_by_name(file.name):
        return medium
    with suppress(Exception), opened(file.content) as stream, Image.open(stream, formats=IMAGE_FORMATS):
        return "image"
    import soundfile

    with suppress(Exception), opened(file.content) as stream, soundfile.SoundFile(stream):
        return "audio"
    return None
