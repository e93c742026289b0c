"""Semi-supervised classification: a few labels in, labels for the rest and a model out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halflit.errors import InputError

if TYPE_CHECKING:
    from halflit.analysis.cross_validation import LabelledKFold
    from halflit.classifier import Classifier
    from halflit.runs import Run
    from halflit.training import Pool, Schedule, Trainer

__all__ = ["Classifier", "InputError", "LabelledKFold", "Pool", "Run", "Schedule", "Trainer"]

_HOMES = {"Classifier": "classifier", "Run": "runs"} | dict.fromkeys(("Pool", "Schedule", "Trainer"), "training")
_HOMES["LabelledKFold"] = "analysis.cross_validation"
_PACKAGES = ("augment", "ingredients", "methods", "networks", "ranks", "selectors")


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `halflit --help` should not wait for it.
    if name in _HOMES:
        return getattr(import_module(f"halflit.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"halflit.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("halflit")
    raise AttributeError(f"module 'halflit' has no attribute {name!r}")
