"""Rows to the tensors that a network reads. An encoder is fitted once and saved with the model."""

from typing import Any

from halflit.encoders.encoded import Encoded
from halflit.encoders.pixels import Pixels, PixelSettings, holds_images
from halflit.encoders.vectors import Vectors
from halflit.progress import SILENT

Encoder = Pixels | Vectors
ENCODERS: dict[str, Any] = {encoder.name: encoder for encoder in (Pixels, Vectors)}

__all__ = ["ENCODERS", "Encoded", "Encoder", "PixelSettings", "Pixels", "Vectors", "find_unreadable", "holds_images"]


def find_unreadable(X: Any) -> dict[int, str]:
    """The files in X that cannot be read. Raises `InputError` for arrays that no encoder takes."""
    return (Pixels(1, 8, 8).encode(X, SILENT) if holds_images(X) else Vectors.fit(X, SILENT)[1]).unreadable
