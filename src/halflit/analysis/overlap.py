"""Telling the rows that a model was trained on, so that they count toward no score."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from torch import Tensor

from halflit.analysis.sample import shuffled
from halflit.support.rows import Rows, pieces_of

POOL_ROWS = 2000
COMMON = 10  # labelled copies, which with no pool show that repeats are natural


def row_keys(pieces: Iterable[Tensor]) -> np.ndarray:
    """A hash of each encoded row."""
    digests = (blake2b(row.tobytes(), digest_size=8).digest() for piece in pieces for row in piece.numpy())
    return np.frombuffer(b"".join(digests), "<u8")


def trained_keys(rows: Rows, labels: np.ndarray) -> np.ndarray:
    """Of the labelled rows, but for those that repeat by the nature of the data. One copy in the pool may be itself."""
    keys, counts = np.unique(row_keys(pieces_of(rows, np.flatnonzero(labels >= 0))), return_counts=True)
    if not len(pool := np.sort(shuffled(np.flatnonzero(labels < 0), POOL_ROWS))):
        return keys[counts < COMMON]
    others, counts = np.unique(row_keys(pieces_of(rows, pool)), return_counts=True)
    return np.setdiff1d(keys, others[counts > 1])
