"""Factors from 0 to 1 on the unlabelled loss.

Progress and length are shares of the run, so a ramp holds for any schedule.
"""

import math
from typing import Literal

from torch import Tensor

from halflit.ingredients.losses import kl_divergence


def linear_ramp(progress: float, length: float) -> float:
    """A straight line from 0 that reaches 1 at `length`."""
    return 1.0 if progress >= length else progress / length


def gaussian_ramp(progress: float, length: float) -> float:
    """`exp(-5 (1 - t)^2)`, with t the linear ramp."""
    return math.exp(-5 * (1 - linear_ramp(progress, length)) ** 2)


def fit_gate(labelled_logits: Tensor, labels: Tensor, caution: float) -> Tensor:
    """`exp(-caution * KL(labels || p))`, detached: near 1 while the labelled rows are fitted, and near 0 when not."""
    return (-caution * kl_divergence(labelled_logits, labels).mean()).exp().detach()


Ramp = Literal["linear", "gaussian"]
RAMPS = {"linear": linear_ramp, "gaussian": gaussian_ramp}
