"""The one notion of a data set, whatever file it came from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from halflit.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Which columns of a table play which role. None means the default."""

    label: str | None = None
    id: str | None = None
    inputs: tuple[str, ...] | None = None
    missing_label: str | None = None


@dataclass(frozen=True)
class Examples:
    source: Path
    inputs: np.ndarray  # numbers, or one `ImageFile` a row
    labels: np.ndarray  # text, or None for an unlabelled row
    ids: np.ndarray  # text as typed, or row numbers
    why_unlabelled: str  # how labels are given in this form, for the message when there are none

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def is_labelled(self) -> np.ndarray:
        return np.array([label is not None for label in self.labels], dtype=bool)

    def take(self, rows: Any) -> Self:
        return replace(self, inputs=self.inputs[rows], labels=self.labels[rows], ids=self.ids[rows])

    def require_labels(self) -> None:
        if not self.is_labelled.any():
            raise InputError(f"{self.source} has no labels. {self.why_unlabelled}")

    def require_form_of(self, other: Self) -> None:
        if self._form() != other._form():
            raise InputError(
                f"{self.source} holds {self._form()}, but {other.source} holds {other._form()}. Give both in one form."
            )

    def with_pool(self, pool: Self) -> Self:
        """These rows, then those of `pool` without their labels. Ids that would clash get the pool's name in front."""
        pool.require_form_of(self)
        if pool.source.resolve().is_relative_to(self.source.resolve()):  # these rows have been read already
            return self._without_labels_under(pool.source)
        ids = pool.ids if pool.ids.dtype == object else pool.ids + len(self)
        while not set(map(str, self.ids)).isdisjoint(map(str, ids)):
            ids = objects([f"{pool.source.resolve().name}/{name}" for name in ids])
        return replace(
            self,
            inputs=np.concatenate([self.inputs, pool.inputs]),
            labels=np.concatenate([self.labels, np.full(len(pool), None)]),
            ids=np.concatenate([self.ids, ids]),
        )

    def _without_labels_under(self, path: Path) -> Self:
        inside = path.resolve().relative_to(self.source.resolve())
        if not inside.parts or not path.is_dir():
            raise InputError(f"{path} is read as part of {self.source} already. Leave out --unlabelled.")
        under = [str(name).startswith(f"{inside.as_posix()}/") for name in self.ids]
        return replace(self, labels=np.where(under, np.array(None), self.labels))

    def _form(self) -> str:
        if self.inputs.dtype == object:
            return "image files"
        kind = "vectors" if self.inputs.ndim == 2 else "pixels" if self.inputs.dtype.kind in "iu" else "float pixels"
        return f"{kind} of shape {self.inputs.shape[1:]}"


def objects(items: list[Any]) -> np.ndarray:
    """A 1-D array that holds each item as it is."""
    return np.fromiter(items, dtype=object, count=len(items))
