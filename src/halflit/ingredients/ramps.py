"""Ramps from about 0 to 1. Progress and length are shares of the run, so a ramp holds for any schedule."""

import math
from typing import Literal


def linear_ramp(progress: float, length: float) -> float:
    """A straight line from 0 that reaches 1 at `length`."""
    return 1.0 if progress >= length else progress / length


def gaussian_ramp(progress: float, length: float) -> float:
    """`exp(-5 (1 - t)^2)`, with t the linear ramp."""
    return math.exp(-5 * (1 - linear_ramp(progress, length)) ** 2)


Ramp = Literal["linear", "gaussian"]
RAMPS = {"linear": linear_ramp, "gaussian": gaussian_ramp}
