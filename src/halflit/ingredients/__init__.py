"""The pieces that methods are made of: plain tensor functions and small modules, usable in any training loop."""

from halflit.ingredients.decay import decay_groups
from halflit.ingredients.guessing import guess_labels, sharpen
from halflit.ingredients.losses import cross_entropy, kl_divergence, squared_error
from halflit.ingredients.mixing import mix, mixup, mixup_weights
from halflit.ingredients.ramps import gaussian_ramp, linear_ramp
from halflit.ingredients.statistics import frozen_statistics
from halflit.ingredients.weight_ema import WeightEMA

__all__ = [
    "WeightEMA",
    "cross_entropy",
    "decay_groups",
    "frozen_statistics",
    "gaussian_ramp",
    "guess_labels",
    "kl_divergence",
    "linear_ramp",
    "mix",
    "mixup",
    "mixup_weights",
    "sharpen",
    "squared_error",
]
