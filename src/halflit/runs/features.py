"""A data set's rows as tensors. They depend on no label, so a refit with more labels reuses them."""

import time
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from halflit.analysis.overlap import row_keys, trained_keys
from halflit.data import Dataset
from halflit.data.media import name_skipped, refuse_unreadable
from halflit.encoders import Encoder, EncoderChoice
from halflit.neighbours.search import nearest_neighbours
from halflit.neighbours.view import MAIN, View
from halflit.progress import Listener
from halflit.support.rows import Rows, collect, pieces_of
from halflit.training import Pool

FIRST_LABELS = 1000


@dataclass(frozen=True)
class Features:
    encoder: Encoder
    rows: Rows  # the readable ones, then the validation rows. The trainer and the views number rows in this way.
    readable: np.ndarray  # their numbers in the data set
    unreadable: dict[int, str]  # by that number: the file's name and the reason
    checked: np.ndarray  # the numbers of the validation rows that are used
    views: dict[str, View]
    seconds: float
    searched: dict[int, Tensor] = field(default_factory=dict)  # each row's neighbours, by their count

    def labels(self, dataset: Dataset) -> tuple[Tensor, Tensor]:
        """The class number or -1 of each of `rows`, and the ids of the validation rows."""
        refuse_unreadable({row: reason for row, reason in self.unreadable.items() if dataset.labels[row] >= 0})
        checks = dataset.validation[1][self.checked] if dataset.validation else self.checked
        labels = torch.from_numpy(np.concatenate([dataset.labels[self.readable], checks]))
        return labels, torch.arange(len(self.readable), len(labels))

    def neighbours(self, count: int, device: torch.device) -> Tensor:
        if count not in self.searched:
            self.searched[count] = nearest_neighbours(self.rows, count, device)
        return self.searched[count]


def views_of(rows: Rows) -> dict[str, View]:
    return {MAIN: View(Pool(rows).fetch)}


def encode(dataset: Dataset, choice: EncoderChoice, device: torch.device, listener: Listener) -> Features:
    started = time.perf_counter()
    # Embedding may take an hour, so try the labelled files first.
    refuse_unreadable(choice.try_files(np.flatnonzero(dataset.labels >= 0)[:FIRST_LABELS]))
    encoder, (rows, unreadable) = choice.fit(listener, device)
    name_skipped({row: reason for row, reason in unreadable.items() if dataset.labels[row] < 0}, listener)
    readable = np.delete(np.arange(len(rows)), list(unreadable))
    pieces, checked = pieces_of(rows, readable), np.zeros(0, int)
    if dataset.validation:
        checks, failures = encoder.encode(dataset.validation[0], listener, device)
        refuse_unreadable(failures)
        checked = np.flatnonzero(dataset.validation[1] >= 0)
        is_copy = np.isin(row_keys(pieces_of(checks, checked)), trained_keys(rows, dataset.labels))
        if is_copy.any():
            listener.warn(f"{is_copy.sum():,} validation rows repeat labelled rows, so they are left out.")
        checked = checked[~is_copy]
        pieces = chain(pieces, pieces_of(checks, checked) if len(checked) else [])
    rows = collect(pieces) if unreadable or dataset.validation else rows
    return Features(encoder, rows, readable, unreadable, checked, views_of(rows), time.perf_counter() - started)
