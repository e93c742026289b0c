"""The pieces that methods are made of: plain tensor functions and small modules, usable in any training loop."""

from halflit.ingredients.adversarial import adversarial_loss, virtual_adversarial_loss, virtual_adversarial_nudges
from halflit.ingredients.alignment import DistributionAlignment, align
from halflit.ingredients.decay import decay_groups
from halflit.ingredients.guessing import guess_labels, harden, sharpen
from halflit.ingredients.losses import consistency, cross_entropy, entropy, kl_divergence, squared_error
from halflit.ingredients.mixing import mix, mixup, mixup_weights
from halflit.ingredients.prediction_ema import PredictionEMA
from halflit.ingredients.ramps import fit_gate, gaussian_ramp, linear_ramp
from halflit.ingredients.scale import spread
from halflit.ingredients.statistics import frozen_statistics
from halflit.ingredients.thresholds import AdaptiveThresholds, CurriculumThresholds, confidence_mask
from halflit.ingredients.weight_ema import WeightEMA

__all__ = [
    "AdaptiveThresholds",
    "CurriculumThresholds",
    "DistributionAlignment",
    "PredictionEMA",
    "WeightEMA",
    "adversarial_loss",
    "align",
    "confidence_mask",
    "consistency",
    "cross_entropy",
    "decay_groups",
    "entropy",
    "fit_gate",
    "frozen_statistics",
    "gaussian_ramp",
    "guess_labels",
    "harden",
    "kl_divergence",
    "linear_ramp",
    "mix",
    "mixup",
    "mixup_weights",
    "sharpen",
    "spread",
    "squared_error",
    "virtual_adversarial_loss",
    "virtual_adversarial_nudges",
]
