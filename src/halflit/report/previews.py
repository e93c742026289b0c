"""A row as a person would know it: a thumbnail, the start of its text, a few of its cells."""

import io
from base64 import b64encode
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from halflit.data.frames import as_frame, is_blank
from halflit.data.images import levels_of, open_image
from halflit.data.kinds import as_files
from halflit.data.media import PLURALS, File
from halflit.encoders import Encoder
from halflit.encoders.lookup import items_of
from halflit.encoders.spectrogram import Spectrogram
from halflit.encoders.table import Table
from halflit.encoders.trainable import Trainable

SIDE, PIXEL_ART = 128, 48  # pixels; smaller images are kept exactly
MOST_CELLS = 6


class Preview(NamedTuple):
    image: str | None  # a data URI
    text: str | None
    cells: list[tuple[str, str]]  # a column's name and its value
    more: int  # columns that are left out


def previews(inputs: np.ndarray | pd.DataFrame, encoder: Encoder) -> list[Preview]:
    """Of the columns that the model reads."""
    frame = as_frame(inputs, images_too=True)
    if frame is None:
        starts = [", ".join(map(_written, row[:MOST_CELLS])) for row in inputs]
        return [Preview(None, start, [], max(inputs.shape[1] - MOST_CELLS, 0)) for start in starts]
    kinds = _kinds(encoder)
    image, text = (next((name for name in kinds if kinds[name] == kind), None) for kind in ("image", "text"))
    others = sorted((name for name in kinds if name not in (image, text)), key=lambda name: kinds[name] not in PLURALS)
    absent = [None] * len(frame)
    images = absent if image is None else list(map(thumbnail, as_files(frame[image])))
    texts = absent if text is None else _column(frame[text], "text")
    columns = {name or "sound": _column(frame[name], kinds[name]) for name in others[:MOST_CELLS]}
    return [
        Preview(images[row], texts[row], [(name, columns[name][row]) for name in columns], len(others[MOST_CELLS:]))
        for row in range(len(frame))
    ]


def thumbnail(file: File) -> str | None:
    """Always encoded afresh, so that nothing of the file but its pixels reaches the page."""
    try:
        image = open_image(file.content, SIDE, levels_of([file]))
        image.thumbnail((SIDE, SIDE))
    except Exception:  # Pillow's decoders raise many kinds
        return None
    kind, buffer = "png" if max(image.size) <= PIXEL_ART else "jpeg", io.BytesIO()
    Image.fromarray(np.asarray(image)).save(buffer, kind)
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"


def _kinds(encoder: Any) -> dict[str, str]:
    if isinstance(encoder, Table):
        return {column.name: column.kind for column in encoder.columns}
    if isinstance(encoder, Trainable):
        return {encoder.column: encoder.embedder.medium}
    return {encoder.column: "audio" if isinstance(encoder, Spectrogram) else "image"}


def _column(cells: pd.Series, kind: str) -> list[str]:
    if kind == "text":
        return [text or "" for text in items_of(cells, "text", alone=False)[0]]
    values = [PurePath(file.name).name for file in as_files(cells)] if kind in PLURALS else cells
    return ["" if blank else _written(value) for value, blank in zip(values, is_blank(cells), strict=True)]


def _written(value: Any) -> str:
    if isinstance(value, np.float32 | np.float16):
        return f"{value:.4g}"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
