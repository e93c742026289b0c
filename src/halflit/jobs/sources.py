"""The files that a training command is given, read and checked before any training."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from halflit.data import Examples, Layout, read
from halflit.data.frames import objects
from halflit.data.labels import refuse_placeholders, spelling_key
from halflit.data.media import refuse_unreadable
from halflit.encoders.unreadable import find_unreadable
from halflit.errors import first_few
from halflit.progress import Listener


class Splits(NamedTuple):
    training: Examples
    validation: Examples | None
    test: Examples | None

    @property
    def validation_pair(self) -> tuple[Any, np.ndarray] | None:
        return (self.validation.inputs, self.validation.labels) if self.validation else None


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

    def read(self, listener: Listener) -> Splits:
        training = self._read_training(listener)
        validation, test = (
            self._read_held_out(path, training, listener) if path else None for path in (self.validation, self.test)
        )
        return Splits(training, validation, test)

    def layout_after(self, training: Examples) -> Layout:
        """For other files, which may be too short to show their decimal mark."""
        return replace(self.layout, decimal=self.layout.decimal or training.decimal)

    def _read_training(self, listener: Listener) -> Examples:
        examples = read(self.data, self.layout, listener)
        examples.require_labels()
        if self.unlabelled:
            examples = examples.with_pool(
                read(self.unlabelled, self.layout_after(examples), listener, examples.columns)
            )
        if self.layout.missing_label is None:
            refuse_placeholders(examples)
        counts = Counter(examples.labels[examples.is_labelled])
        classes = first_few((f"{name} ({count:,})" for name, count in sorted(counts.items())), 20)
        unlabelled = len(examples) - counts.total()
        listener.notice(f"{counts.total():,} labelled and {unlabelled:,} unlabelled rows. Classes: {classes}.")
        return examples

    def _read_held_out(self, path: Path, training: Examples, listener: Listener) -> Examples:
        """Its labelled rows, with the classes spelt as in training."""
        held_out = read(path, self.layout_after(training), listener, training.columns).labelled()
        held_out = held_out.in_form_of(training)
        refuse_unreadable(find_unreadable(held_out.inputs))
        names = {spelling_key(name): name for name in set(training.labels) if name}
        return replace(held_out, labels=objects([names.get(spelling_key(name), name) for name in held_out.labels]))
