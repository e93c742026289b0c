"""Learning methods. Each is a short recipe of `halflit.ingredients`."""

from halflit.methods.method import Method, SemiSupervised
from halflit.methods.mixmatch import MixMatch
from halflit.methods.step import Batch, Plan, Step
from halflit.methods.supervised import Supervised

METHODS: dict[str, Method] = {method.name: method for method in (Supervised(), MixMatch())}

__all__ = ["METHODS", "Batch", "Method", "MixMatch", "Plan", "SemiSupervised", "Step", "Supervised"]
