"""A table of any mix of columns as one standardised vector a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch

from halflit.data.column import Column
from halflit.data.frames import NAMELESS, as_frame, is_image_array
from halflit.data.media import refuse_unreadable
from halflit.encoders.columns import ColumnEncoder, EmbeddingColumn, ReadContext, restore_column
from halflit.encoders.encoded import EncodedRows, Encoder, Piece
from halflit.encoders.lookup import needed_columns
from halflit.encoders.pretrained import Embedder
from halflit.encoders.vectors import Matrix, Vectors
from halflit.errors import InputError
from halflit.progress import Listener
from halflit.support.randomness import CPU

# Factors that put two rows which differ in such a column about as far apart as two which differ in a number.
WEIGHTS = {"number": 1.0, "category": 0.75, "date": 0.5}


@dataclass(frozen=True)
class Table(Encoder):
    name: ClassVar[str] = "table"
    columns: list[ColumnEncoder]
    widths: list[int]  # the features of each
    order: list[str]  # every column seen in training, for an array that has no names
    vectors: Vectors

    @classmethod
    def fit(
        cls,
        table: Mapping[str, Column],
        columns: list[ColumnEncoder],
        order: list[str],
        listener: Listener,
        device: torch.device,
    ) -> tuple[Self, EncodedRows]:
        context = ReadContext(device, listener, len(columns) == 1, {})
        blocks = [column.read(table[column.name], context) for column in columns]
        if not all(widths := [block.shape[1] for block in blocks]):
            refuse_unreadable(context.unreadable)
        vectors, encoded = Vectors.fit(_joined(blocks, widths), _weights(columns, widths))
        return cls(columns, widths, order, vectors), EncodedRows(encoded.rows, context.unreadable)

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        columns = list(map(restore_column, description["columns"]))
        return replace(cls(**description), columns=columns, vectors=Vectors.restore(description["vectors"]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def embedders(self) -> list[Embedder]:
        return [column.embedder for column in self.columns if isinstance(column, EmbeddingColumn)]

    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        context = ReadContext(device, listener, len(self.columns) == 1, {})
        found = needed_columns(self._as_frame(X), {column.name: column.kind for column in self.columns})
        blocks = [column.read(Column(cells), context) for column, cells in zip(self.columns, found, strict=True)]
        for piece in self.vectors.stream(_joined(blocks, self.widths), listener):
            yield piece._replace(unreadable=context.unreadable)

    def _as_frame(self, X: Any) -> pd.DataFrame:
        frame = as_frame(X, images_too=True)
        if hasattr(X, "columns") or is_image_array(X) or (frame is not None and NAMELESS in frame):
            return frame
        frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else np.asarray(X)) if frame is None else frame
        if self.order == [NAMELESS]:
            return pd.DataFrame()
        order = self.column_names if frame.shape[1] == len(self.columns) else self.order
        if frame.shape[1] != len(order):
            raise InputError(f"X has {frame.shape[1]} features, but this model was trained on {len(self.order)}.")
        return frame.set_axis(order, axis=1)


def _joined(blocks: list[Matrix], widths: list[int]) -> Matrix:
    def take(rows: Any) -> np.ndarray:
        parts = zip((block.take(rows) for block in blocks), widths, strict=True)
        # Columns end to end and then one transposition is several times faster than joining narrow blocks sideways.
        columns = [part.T if part.shape[1] else np.full((width, len(part)), np.nan) for part, width in parts]
        return np.concatenate(columns, dtype=np.float32).T

    return Matrix((blocks[0].shape[0], sum(widths)), take)


def _weights(columns: list[ColumnEncoder], widths: list[int]) -> np.ndarray:
    """A text, image, sound or vector counts for as much as all plain columns together, and for four at least."""
    plain = max(sum(column.kind in WEIGHTS for column in columns), 4)
    rich = [width for column, width in zip(columns, widths, strict=True) if column.kind not in WEIGHTS]
    each = [WEIGHTS.get(c.kind, min(plain / (width or 1), 1) ** 0.5) for c, width in zip(columns, widths, strict=True)]
    # Networks are tuned for features of about unit size, which most of the features then keep.
    return np.repeat(each, widths) * max(max(rich, default=0) / plain, 1) ** 0.5
