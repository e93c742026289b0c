"""Selectors choose the unlabelled rows that are worth training on."""

from halflit.selectors.adaptive import Adaptive
from halflit.selectors.craig import Craig
from halflit.selectors.ds3l import DS3L
from halflit.selectors.gradmatch import GradMatch
from halflit.selectors.greedy import retrieve
from halflit.selectors.nearness import Nearness
from halflit.selectors.quotas import Quotas
from halflit.selectors.random import Random
from halflit.selectors.retrieval import Retrieve
from halflit.selectors.screen import Screen
from halflit.selectors.selector import RoundSelector, Selection, Selector, SubsetSelector
from halflit.selectors.survey import Evidence, StepLosses, Survey

SELECTORS: dict[str, Selector] = {
    selector.name: selector
    for selector in (Adaptive(), Selector(), Random(), Retrieve(), Craig(), GradMatch(), DS3L(), Screen())
}

__all__ = [
    "DS3L",
    "SELECTORS",
    "Adaptive",
    "Craig",
    "Evidence",
    "GradMatch",
    "Nearness",
    "Quotas",
    "Random",
    "Retrieve",
    "RoundSelector",
    "Screen",
    "Selection",
    "Selector",
    "StepLosses",
    "SubsetSelector",
    "Survey",
    "retrieve",
]
