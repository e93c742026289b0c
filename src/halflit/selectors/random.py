"""A fresh random subset at each round: the control for every other selector."""

from dataclasses import dataclass

from torch import Tensor

from halflit.selectors.selector import Selection, SubsetSelector
from halflit.selectors.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Random(SubsetSelector):
    name = "random"

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        return Selection(candidates[:count])
