"""Numeric rows, standardised so that no column's unit matters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import ndtr
from sklearn.utils import check_array

from halflit.data import limits
from halflit.encoders.encoded import EncodedRows, Encoder, Piece
from halflit.errors import InputError, WrongType, first_few
from halflit.progress import Listener
from halflit.support.randomness import CPU
from halflit.support.temporary import slices

LIMIT = 8.0  # standard deviations; a far-away value must not overflow the network
STATISTICS_ROWS = 20_000
TAIL = 0.02
STATISTICS_COLUMNS = 256  # at a time, as their statistics take several float64 copies
NORMAL_SCORES = np.linspace(-3, 3, 25)
HEAVY = 4  # the middle 95% of a bell curve is 2.7 times as wide as its middle 55%, and of a log-normal one 4.4 times


@dataclass(frozen=True)
class Matrix:
    """Numbers whose rows are worked out only when they are asked for, by a slice or by their numbers."""

    shape: tuple[int, int]
    take: Callable[[Any], np.ndarray]

    @classmethod
    def of(cls, array: Any) -> Self:
        """From an array or a CSR matrix."""
        return cls(array.shape, lambda rows: array[rows].toarray() if hasattr(array, "toarray") else array[rows])


@dataclass(frozen=True)
class Vectors(Encoder):
    name: ClassVar[str] = "vectors"
    centre: list[float]
    scale: list[float]  # a factor; 0 for a column that never varied
    columns: list[str] | None = None  # a DataFrame's, in a model of format 1
    largest_weight: float = 1.0
    quantiles: dict[str, list[float]] = field(default_factory=dict)  # by number, of each column with a heavy tail

    @classmethod
    def fit(cls, X: Any, weights: Any = 1) -> tuple[Self, EncodedRows]:
        """Each column gets the deviation in `weights`."""
        matrix = as_matrix(X)
        count, width = matrix.shape
        sample = matrix.take(np.sort(np.random.default_rng(0).permutation(count)[:STATISTICS_ROWS]))
        centre, scale, quantiles = np.zeros(width), np.zeros(width), dict[str, list[float]]()
        for columns in np.array_split(np.arange(width), -(-width // STATISTICS_COLUMNS)):
            values = sample[:, columns[0] : columns[-1] + 1].astype(np.float64, order="C")
            tails = _heavy_tails(values)
            centre[columns], scale[columns] = _centre_and_scale(_without_outliers(_tamed(values, tails)))
            quantiles |= {str(columns[int(column)]): knots for column, knots in tails.items()}
        encoder = cls(centre.tolist(), (scale * weights).tolist(), None, float(np.max(weights)), quantiles)
        return encoder, EncodedRows.gather(encoder._standardise(Matrix.of(sample) if len(sample) == count else matrix))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.centre),)

    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        array = as_matrix(self._in_fitted_order(X))
        if array.shape[1:] != self.shape:
            raise InputError(
                f"X has {array.shape[1]} features, but Classifier is expecting {self.shape[0]} features as input."
            )
        return self._standardise(array)

    def _in_fitted_order(self, X: Any) -> Any:
        if not self.columns or not hasattr(X, "columns") or [str(name) for name in X.columns] == self.columns:
            return X
        present = {str(name): name for name in X.columns}
        if absent := [name for name in self.columns if name not in present]:
            raise InputError(f"X lacks columns that this model was trained on: {first_few(absent)}.")
        return X[[present[name] for name in self.columns]]

    def _standardise(self, matrix: Matrix) -> Iterator[Piece]:
        centre, scale = (torch.tensor(values, dtype=torch.float64) for values in (self.centre, self.scale))
        count, limit = matrix.shape[0], LIMIT * self.largest_weight
        for place in slices(count, self.shape):
            values = torch.from_numpy(_tamed(matrix.take(place).astype(np.float64, order="C"), self.quantiles))
            yield Piece(place, count, values.sub_(centre).mul_(scale).clamp_(-limit, limit).nan_to_num_(0).float(), {})


def _centre_and_scale(sample: np.ma.MaskedArray) -> tuple[np.ndarray, np.ndarray]:
    low, high = sample.min(0), sample.max(0)
    # Dividing a rare 0/1 column by its deviation would let it drown the others.
    two_valued = ((sample == low) | (sample == high)).all(0)
    spread = np.ma.where(two_valued, (high - low) / 2, sample.std(0))
    return sample.mean(0).filled(0), (1 / spread).filled(0)


def _heavy_tails(sample: np.ndarray) -> dict[str, list[float]]:
    """A few huge values would leave all the others looking alike. Columns that are mostly one value do not count."""
    ordered, last = np.sort(sample, axis=0), np.maximum((~np.isnan(sample)).sum(0) - 1, 0)
    knots = np.take_along_axis(ordered, np.rint(ndtr(NORMAL_SCORES)[:, None] * last).astype(int), axis=0)
    (low, lower), (upper, high) = knots[[4, 9]], knots[[15, 20]]  # at 2 and 0.75 deviations
    heavy = (last >= 50) & (lower < knots[12]) & (knots[12] < upper) & (high - low > HEAVY * (upper - lower))
    return {str(column): knots[:, column].tolist() for column in np.flatnonzero(heavy)}


def _tamed(values: np.ndarray, quantiles: dict[str, list[float]]) -> np.ndarray:
    """In place, each heavy-tailed column becomes the bell curve that has the same ranks."""
    for column, knots in quantiles.items():
        values[:, int(column)] = np.interp(values[:, int(column)], knots, NORMAL_SCORES)
    return values


def _without_outliers(sample: np.ndarray) -> np.ma.MaskedArray:
    """Mask missing cells, and cells so far out (a -9999, say) that they would flatten the rest of their column."""
    ordered, present = np.sort(sample, axis=0), np.maximum((~np.isnan(sample)).sum(0), 1)
    tail = np.minimum(np.ceil(present * TAIL).astype(int), (present - 1) // 4)
    low, high = np.take_along_axis(ordered, np.stack([tail, present - 1 - tail]), axis=0)
    reach = np.where(high > low, 2 * (high - low), np.inf)  # a column that is nearly all one value keeps the rest
    return np.ma.masked_where(~((sample >= low - reach) & (sample <= high + reach)), sample)


def as_matrix(X: Any) -> Matrix:
    if isinstance(X, Matrix):
        return X
    try:
        array = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
    except (ValueError, TypeError) as error:
        first, *others = str(error).splitlines()
        reason = " ".join([first, *(line for line in others if line.startswith("Reshape"))])
        kind = WrongType if isinstance(error, TypeError) else InputError
        raise kind(f"X must be a 2-D table of numbers. {reason}") from error
    limits.require_within(limits.FEATURES, array.shape[1], "X", "features", "Keep fewer, or project them.")
    return Matrix.of(array)
