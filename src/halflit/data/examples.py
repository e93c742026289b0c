"""The rows of one file or folder, whatever its form."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from halflit.data.column import columns_of
from halflit.data.frames import NAMELESS, objects
from halflit.data.kinds import kinds_in
from halflit.data.labels import class_numbers, label_text
from halflit.data.leaks import without_leaks
from halflit.data.matching import columns_like
from halflit.errors import InputError, first_few
from halflit.support.temporary import is_large, mapped, slices


@dataclass(frozen=True)
class Layout:
    """Which columns of a table play which role. None means the default."""

    label: str | None = None
    id: str | None = None
    inputs: tuple[str, ...] | None = None
    missing_label: str | None = None
    decimal: str | None = None  # the mark, where the file does not show it
    no_header: bool | None = None
    media: str | None = None  # the folder of the files that a table names, or "none"

    def knowing(self, classes: Iterable[Any]) -> Self:
        """For other data, in which a class -1 would pass for the mark of an unlabelled row."""
        return replace(self, missing_label=self.missing_label or "") if "-1" in map(label_text, classes) else self


@dataclass(frozen=True)
class Examples:
    source: Path
    inputs: np.ndarray | pd.DataFrame  # a folder is a table of one nameless column of `File`s
    labels: np.ndarray  # text, or None for an unlabelled row
    ids: np.ndarray  # text as typed, or row numbers
    why_unlabelled: str  # how labels are given in this form, for the message when there are none
    layout: Layout = Layout()
    id_column: str | None = None  # which was taken out of `inputs`
    appended: int = 0  # the last rows, which came from --unlabelled

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def is_labelled(self) -> np.ndarray:
        return pd.notna(self.labels)

    @property
    def columns(self) -> list[str]:
        return list(getattr(self.inputs, "columns", ()))

    @property
    def words(self) -> list[str]:
        """The columns that do not hold plain numbers."""
        return list(self.inputs.select_dtypes(exclude="number")) if isinstance(self.inputs, pd.DataFrame) else []

    def take(self, rows: Any) -> Self:
        return replace(self, inputs=take_rows(self.inputs, rows), labels=self.labels[rows], ids=self.ids[rows])

    def labelled(self) -> Self:
        self.require_labels()
        return self if self.is_labelled.all() else self.take(self.is_labelled)

    def require_labels(self) -> None:
        if not self.is_labelled.any():
            raise InputError(f"{self.source} has no labels. {self.why_unlabelled}")

    def in_form_of(self, other: Self) -> Self:
        return replace(self, inputs=self._inputs_like(other))

    def with_pool(self, pool: Self) -> Self:
        """These rows, then those of `pool` without their labels. Ids that would clash get the pool's name in front."""
        more = pool._inputs_like(self)
        if pool.source.resolve().is_relative_to(self.source.resolve()):  # these rows have been read already
            return self._without_labels_of(pool)
        ids = pool.ids if pool.ids.dtype == object else pool.ids + len(self)
        while not set(map(str, self.ids)).isdisjoint(map(str, ids)):
            ids = objects([f"{pool.source.resolve().name}/{name}" for name in ids])
        return replace(
            self,
            inputs=pd.concat([self.inputs, more], ignore_index=True)
            if isinstance(more, pd.DataFrame)
            else _end_to_end(self.inputs, more),
            labels=np.concatenate([self.labels, np.full(len(pool), None)]),
            ids=np.concatenate([self.ids, ids]),
            appended=len(pool),
        )

    def _without_labels_of(self, pool: Self) -> Self:
        path = pool.source
        inside = path.resolve().relative_to(self.source.resolve())
        if not inside.parts or not path.is_dir():
            raise InputError(f"{path} is read as part of {self.source} already. Leave out --unlabelled.")
        under = [str(name).startswith(f"{inside.as_posix()}/") for name in self.ids]
        if not any(under) and pool.is_labelled.any():  # the ids of a shard's rows do not say where they lie
            raise InputError(f"{path} is read as part of {self.source}, with its labels. Move it out of that folder.")
        return replace(self, labels=np.where(under, np.array(None), self.labels))

    def _inputs_like(self, other: Self) -> Any:
        """These inputs under the names of `other`'s columns. Those that it does not learn from may be absent."""
        own, wanted = self.inputs, other.inputs
        if isinstance(own, pd.DataFrame) and isinstance(wanted, pd.DataFrame):
            table, absent = columns_like(own, wanted)
            if absent and not other.layout.inputs:
                label = other.layout.label or "label"
                sound = without_leaks(columns_of(wanted), class_numbers(other.labels)[1], label)
                table, absent = columns_like(own, wanted[list(sound)])
            if not absent:
                return table
            if NAMELESS not in (*own, *wanted):
                raise InputError(
                    f"{self.source} lacks columns that {other.source} has: {first_few(map(repr, absent))}. "
                    "Add them, or name the columns to learn from with --columns."
                )
        elif self._form() == other._form():
            return own
        raise InputError(
            f"{self.source} holds {self._form()}, but {other.source} holds {other._form()}. Give both in one form."
        )

    def _form(self) -> str:
        if isinstance(self.inputs, pd.DataFrame):
            return f"{kinds_in(self.inputs)[NAMELESS]} files" if NAMELESS in self.inputs else "a table"
        kind = "vectors" if self.inputs.ndim == 2 else "pixels" if self.inputs.dtype.kind in "iu" else "float pixels"
        return f"{kind} of shape {self.inputs.shape[1:]}"


def _end_to_end(*arrays: np.ndarray) -> np.ndarray:
    if not is_large(sum(array.nbytes for array in arrays)):
        return np.concatenate(arrays)
    dtype, shape = np.result_type(*arrays), arrays[0].shape[1:]
    pieces = (array[place].astype(dtype).tobytes() for array in arrays for place in slices(len(array), shape))
    return mapped(pieces, dtype, (sum(map(len, arrays)), *shape), "C")


def take_rows(inputs: np.ndarray | pd.DataFrame, rows: Any) -> Any:
    return inputs.iloc[rows].reset_index(drop=True) if isinstance(inputs, pd.DataFrame) else inputs[rows]
