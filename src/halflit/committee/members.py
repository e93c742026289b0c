"""The guessers that a committee can have."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from torch import Tensor

from halflit.committee.forest import forest
from halflit.committee.linear import denoised, linear, smoothed
from halflit.committee.mixture import mixture
from halflit.committee.propagation import poisson, spreading
from halflit.neighbours.view import MAIN


class Guesser(NamedTuple):
    name: str
    # From a `Space` and `Folds` to (rows, draws, classes) logits, as if every class were equally likely.
    guess: Callable[..., Tensor]
    trust: float  # its weight, before any evidence
    relies_on: Literal["labels", "pool", "clusters"]
    view: str = MAIN
    starts_from: str = ""  # an earlier member, whose logits `guess` takes too if that one is present


MEMBERS = (
    Guesser("linear", linear, 0.5, "labels"),
    Guesser("forest", forest, 4.0, "labels"),
    Guesser("denoised", denoised, 2.0, "pool"),
    Guesser("smoothed", smoothed, 1.5, "clusters"),
    POISSON := Guesser("poisson", poisson, 2.5, "clusters"),
    Guesser("mixture", mixture, 1.5, "clusters", starts_from="denoised"),
)
SPREADING = Guesser("spreading", spreading, 1.0, "clusters")
LABELLED_ONLY = tuple(member for member in MEMBERS if member.relies_on == "labels")
