"""Each kind of column as numbers. NaN marks what is missing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
import pandas as pd
import torch

from halflit.data.column import Column
from halflit.data.dates import as_dates, puts_day_first
from halflit.data.frames import is_blank, objects
from halflit.data.labels import label_text, spelling_key
from halflit.data.numbers import finite, texts
from halflit.encoders.lookup import items_of
from halflit.encoders.pretrained import Embedder
from halflit.encoders.vectors import Matrix
from halflit.errors import InputError
from halflit.progress import Listener, PartOf
from halflit.support.rows import collect

MOST_CATEGORIES = 128  # get a feature each; rarer ones share as many more
HASHED_WORDS = 1024
EMBEDDED_ROWS = 50_000  # at a time


class ReadContext(NamedTuple):
    """What columns need while they read, and where they list the files that fail."""

    device: torch.device
    listener: Listener
    alone: bool  # whether the table has just one column
    unreadable: dict[int, str]


@dataclass(frozen=True)
class ColumnEncoder(ABC):
    name: str
    kind: str

    @abstractmethod
    def read(self, column: Column, context: ReadContext) -> Matrix:
        """(rows, features)"""

    def _report(self, others: pd.Series, rows: int, listener: Listener) -> None:
        if len(others):
            found = f"{len(others):,} of its cells, such as {str(others.iloc[0])[:40]!r},"
            if 2 * len(others) > rows:
                raise InputError(f"The column {self.name!r} should hold {self.kind}s, but {found} do not.")
            listener.warn(f"The column {self.name!r} holds {self.kind}s, so {found} count as missing.")


@dataclass(frozen=True)
class Number(ColumnEncoder):
    offset: float  # a typical value; float32 would lose small changes on top of a large one

    @classmethod
    def fit(cls, column: Column) -> Self:
        present = (numbers := column.sampled_numbers[0])[~np.isnan(numbers)]
        return cls(column.name, "number", float(np.median(present)) if len(present) else 0.0)

    def read(self, column: Column, context: ReadContext) -> Matrix:
        cells = column.cells
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":  # as they are, since a copy may be large
            numbers = cells.to_numpy()
        else:
            numbers, others = column.numbers
            self._report(others, len(cells), context.listener)
        return Matrix((len(cells), 1), lambda rows: (finite(numbers[rows]) - self.offset).clip(-1e38, 1e38)[:, None])


@dataclass(frozen=True)
class Category(ColumnEncoder):
    values: list[str]  # a blank is one of them, where training had blanks
    buckets: int  # for all other values, by a hash; with none, those are missing

    @classmethod
    def fit(cls, column: Column) -> Self:
        rows, keys = _category_keys(column.cells)
        counts = pd.Series(np.bincount(rows)).groupby(keys).sum().sort_values(ascending=False, kind="stable")
        rare = min(max(len(counts) - MOST_CATEGORIES, 0), MOST_CATEGORIES)
        return cls(column.name, "category", counts.index[:MOST_CATEGORIES].tolist(), rare)

    def read(self, column: Column, context: ReadContext) -> Matrix:
        rows, keys = _category_keys(column.cells)
        own, width = {value: place for place, value in enumerate(self.values)}, len(self.values) + self.buckets
        places = np.array([own.get(key, len(own) + crc32(key.encode()) % (self.buckets or 1)) for key in keys], int)
        features = np.vstack([np.eye(width, dtype=np.float32), np.full(width, np.nan, np.float32)])
        return Matrix((len(rows), width), lambda some: features[places[rows[some]]])


@dataclass(frozen=True)
class Date(ColumnEncoder):
    day_first: bool | None

    @classmethod
    def fit(cls, column: Column) -> Self:
        return cls(column.name, "date", puts_day_first(column.cells))

    def read(self, column: Column, context: ReadContext) -> Matrix:
        """The time, and its place in the year, the week and the day."""
        times, others = as_dates(column.cells, self.day_first)
        self._report(others, len(times), context.listener)
        days = np.asarray((times.tz_localize(None).as_unit("s") - np.datetime64("2020-01-06")) / np.timedelta64(1, "D"))
        turns = 2 * np.pi * np.column_stack([days / 365.2425 % 1, np.floor(days) % 7 / 7, days % 1])
        return Matrix.of(np.column_stack([days, np.sin(turns), np.cos(turns)]))


@dataclass(frozen=True)
class Vector(ColumnEncoder):
    width: int

    @classmethod
    def fit(cls, column: Column) -> Self:
        sizes = (_as_vector(cell).size for cell in column.sample)
        return cls(column.name, "vector", next(filter(None, sizes), 0))

    def read(self, column: Column, context: ReadContext) -> Matrix:
        return Matrix((len(column.cells), self.width), lambda rows: self._stacked(column.cells.iloc[rows]))

    def _stacked(self, cells: pd.Series) -> np.ndarray:
        vectors, present = np.full((len(cells), self.width), np.nan, np.float32), np.flatnonzero(~is_blank(cells))
        for place, cell in zip(present, cells.to_numpy(object)[present], strict=True):
            vector = _as_vector(cell)
            if isinstance(cell, str) and "..." in cell:
                raise InputError(
                    f"The lists in the column {self.name!r} were cut short with '...'. Save them as Parquet."
                )
            if vector.size:
                vectors[place] = vector if vector.shape == (self.width,) else np.inf
        if len(wrong := cells.index[np.isinf(vectors).any(1)]):
            raise InputError(
                f"Row {wrong[0]} of the column {self.name!r} is not a list of {self.width} finite numbers. "
                "Give whole lists of one length, or leave the column out with --columns."
            )
        return vectors


@dataclass(frozen=True)
class Words(ColumnEncoder):
    """Text with no pretrained model: its hashed runs of characters, which need no spaces between words."""

    def read(self, column: Column, context: ReadContext) -> Matrix:
        from sklearn.feature_extraction.text import HashingVectorizer

        items, unreadable = items_of(column.cells, "text", alone=context.alone)
        context.unreadable.update(unreadable)
        hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=HASHED_WORDS, dtype=np.float32)
        written = objects([item or "" for item in items])
        return Matrix((len(items), HASHED_WORDS), lambda rows: hashing.transform(written[rows]).toarray())


@dataclass(frozen=True)
class EmbeddingColumn(ColumnEncoder):
    embedder: Embedder

    def read(self, column: Column, context: ReadContext) -> Matrix:
        """It has no features at all where no cell could be read."""
        items, unreadable = items_of(column.cells, self.kind, alone=context.alone)
        context.unreadable.update(unreadable)
        embedded = np.zeros(len(items), bool)

        def pieces() -> Iterator[torch.Tensor]:
            for start in range(0, len(items), EMBEDDED_ROWS):
                place = slice(start, min(start + EMBEDDED_ROWS, len(items)))
                listener = PartOf(context.listener, place, len(items))
                vectors, undecodable = self.embedder.embed(items[place], context.device, listener)
                context.unreadable.update({start + row: reason for row, reason in undecodable.items()})
                if vectors.size:
                    embedded[place] = True
                    yield torch.from_numpy(vectors)
            if not embedded.any():
                yield torch.zeros(1, 0)

        kept = collect(pieces())
        places = (embedded.cumsum() - 1).clip(0)
        return Matrix(
            (len(items), kept.shape[1]), lambda rows: np.where(embedded[rows, None], kept[places[rows]].numpy(), np.nan)
        )


PLAIN: dict[str, Any] = {"number": Number, "category": Category, "date": Date, "vector": Vector}


def restore_column(description: dict[str, Any]) -> ColumnEncoder:
    if "embedder" in description:
        return replace(EmbeddingColumn(**description), embedder=Embedder.restore(description["embedder"]))
    return PLAIN.get(description["kind"], Words)(**description)


def _category_keys(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct cells, and those cells as labels are compared."""
    rows, distinct = pd.factorize(texts(cells))
    return rows, np.array([spelling_key(label_text(cell) or "") for cell in distinct], dtype=object)


def _as_vector(cell: Any) -> np.ndarray:
    """Infinite where it is no list of numbers. Text has commas as JSON does, or just spaces as NumPy prints it."""
    try:
        if isinstance(cell, str):
            cell = json.loads(cell) if "," in cell else list(map(float, cell.strip().strip("[]").split()))
        return np.asarray(cell, np.float32)
    except (ValueError, TypeError):
        return np.full(1, np.inf)
