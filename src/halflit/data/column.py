"""A column of a table, which is parsed once however many ask."""

from functools import cached_property

import numpy as np
import pandas as pd

from halflit.data.frames import SAMPLE, is_blank, sample_of
from halflit.data.numbers import as_numbers


class Column:
    def __init__(self, cells: pd.Series) -> None:
        self.cells, self.name, self.is_numeric = cells, str(cells.name), pd.api.types.is_numeric_dtype(cells)

    @cached_property
    def is_blank(self) -> np.ndarray:
        return pd.isna(self.cells.to_numpy()) if self.is_numeric else is_blank(self.cells).to_numpy(bool)

    @cached_property
    def sample(self) -> pd.Series:
        return sample_of(self.cells, blank=self.is_blank)

    @property
    def numbers(self) -> tuple[np.ndarray, pd.Series]:
        """As `as_numbers` gives them. Only text is worth the memory of keeping its result."""
        return as_numbers(self.cells) if self.is_numeric else self._parsed

    @cached_property
    def sampled_numbers(self) -> tuple[np.ndarray, pd.Series]:
        return self.numbers if len(self.cells) <= SAMPLE else as_numbers(self.sample)

    @cached_property
    def _parsed(self) -> tuple[np.ndarray, pd.Series]:
        return as_numbers(self.cells)


def columns_of(frame: pd.DataFrame) -> dict[str, Column]:
    return {name: Column(cells) for name, cells in frame.items()}
