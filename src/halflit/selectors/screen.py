"""Screening: keep the rows that resemble the labelled ones."""

from dataclasses import dataclass

from torch import Tensor

from halflit.selectors.discriminant import resemblance
from halflit.selectors.quotas import Quotas
from halflit.selectors.selector import Selection, SubsetSelector
from halflit.selectors.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Screen(SubsetSelector):
    """The nearest rows, within a quota for each predicted class."""

    name = "screen"

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        scores, logits = resemblance(survey).measure(candidates)
        ranked = Quotas.fair(logits, count).admit(scores.argsort(descending=True, stable=True))
        return Selection(candidates[ranked[:count]])
