"""The files that a training command is given, read and checked before any training."""

from dataclasses import dataclass, replace
from pathlib import Path

from halflit.data import Dataset, Examples, File, Layout, read
from halflit.data.media import refuse_unreadable
from halflit.data.reading import Role
from halflit.encoders.unreadable import find_unreadable
from halflit.progress import SILENT, Listener


@dataclass(frozen=True)
class Sources:
    data: Path
    layout: Layout
    unlabelled: Path | None = None
    validation: Path | None = None
    test: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.data, self.unlabelled, self.validation, self.test) if path]

    def read(self, listener: Listener) -> tuple[Dataset, Examples | None]:
        """Also gives the test rows, which are kept out of the data set so that they can steer nothing."""
        rows = read(self.data, self.layout, listener)
        rows.require_labels()
        if self.unlabelled:
            rows = rows.with_pool(_read_beside(self.unlabelled, rows, "pool", listener))
        validation, test = (_read_held_out(path, rows, listener) for path in (self.validation, self.test))
        checks = (validation.inputs, validation.labels) if validation else None
        return Dataset.of(rows.inputs, rows.labels, checks, rows.layout, listener, rows), test


def _read_beside(path: Path, training: Examples, role: Role, listener: Listener) -> Examples:
    """--media is DATA's. Another table's files may have the same names, so they are sought there only last."""
    layout = training.layout.knowing(set(training.labels))
    if layout.media not in (None, "none"):
        own = read(path, replace(layout, media=None), SILENT, training.columns, training.words, role)
        if any(isinstance(cell, File) for name in own.words for cell in own.inputs[name][:100]):
            layout = replace(layout, media=None)
    return read(path, layout, listener, training.columns, training.words, role)


def _read_held_out(path: Path | None, training: Examples, listener: Listener) -> Examples | None:
    if not path:
        return None
    held_out = _read_beside(path, training, "scored", listener).labelled().in_form_of(training)
    refuse_unreadable(find_unreadable(held_out.inputs))
    return held_out
