"""Temperature scaling (Guo et al., https://arxiv.org/abs/1706.04599), toward a known mean confidence."""

import math

from torch import Tensor

REACH = 4.0  # the factor stays within e^-4 and e^4


def sharpness_for(logits: Tensor, confidence: float) -> float:
    """The factor on (rows, classes) logits for which their largest probabilities average `confidence`."""
    low, high = -REACH, REACH
    for _ in range(12):
        middle = (low + high) / 2
        too_sure = (logits * math.exp(middle)).softmax(1).amax(1).mean() > confidence
        low, high = (low, middle) if too_sure else (middle, high)
    return math.exp((low + high) / 2)
