"""Selectors choose the unlabelled rows that are worth training on."""

from halflit.selectors.random import Random
from halflit.selectors.retrieval import Retrieve, retrieve
from halflit.selectors.selector import Evidence, Selection, Selector, SubsetSelector, Survey

SELECTORS: dict[str, Selector] = {selector.name: selector for selector in (Selector(), Random(), Retrieve())}

__all__ = [
    "SELECTORS",
    "Evidence",
    "Random",
    "Retrieve",
    "Selection",
    "Selector",
    "SubsetSelector",
    "Survey",
    "retrieve",
]
