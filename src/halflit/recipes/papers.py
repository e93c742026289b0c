"""The settings of the authors' code for CIFAR-10 with 4,000 labels. docs/methods.md lists what still differs."""

from typing import Any

# Before MixMatch, images moved by 2 of their 32 pixels, and Adam had no weight decay.
_EARLY = {"shift": 2 / 32, "weight_decay": 0.0}
# brain-research/realistic-ssl-evaluation
_OLIVER = _EARLY | {"steps": 500_000, "batch_size": 50, "unlabelled_batch_size": 50}
# s-laine/tempens and CuriousAI/mean-teacher draw 100 rows from all 50,000. They average the labelled loss over all 100
# and scale the weight by labelled / total, which comes to the unscaled weight here.
_LAINE = _EARLY | {
    "steps": 150_000,
    "batch_size": 8,
    "unlabelled_batch_size": 92,
    "include_labelled": True,
    "learning_rate": 0.003,
    "warm_up": 80 / 300,
    "ramp": 80 / 300,
    "ramp_shape": "gaussian",
}
# takerum/vat_tf: 500 epochs of 400 steps, on whitened pixels
_VAT = _EARLY | {
    "steps": 200_000,
    "batch_size": 32,
    "unlabelled_batch_size": 128,
    "include_labelled": True,
    "learning_rate": 0.001,
    "weight": 1.0,
    "ramp": 0.0,
    "epsilon": 8 / 3072**0.5,
    "entropy_weight": 0.0,
    "probe": "inputs",
}
# vikasverma1077/ICT: 400 epochs over the 45,000 rows that are not held out
_ICT = {
    "steps": 180_000,
    "batch_size": 100,
    "unlabelled_batch_size": 100,
    "optimiser": "sgd",
    "learning_rate": 0.1,
    "anneal": 400 / 450,  # the rate would reach zero at epoch 450
    "anneal_shape": "half-cosine",
    "weight_decay": 1e-3,  # decoupled, it equals their L2 term of 1e-4 under momentum 0.9
    "shift": 2 / 32,
    "weight": 100.0,
    "ramp": 0.25,
    "ramp_shape": "gaussian",
    "alpha": 1.0,
}
# google-research/fixmatch, and TorchSSL/TorchSSL for FlexMatch and FreeMatch
_FIXMATCH = {
    "optimiser": "sgd",
    "learning_rate": 0.03,
    "anneal": 7 / 8,
    "weight_decay": 5e-3,  # their L2 term is 5e-4
    "unlabelled_batch_size": 448,
    "weight": 1.0,
    "ramp": 0.0,
    "magnitude": 1.0,
    "cutout": 0.5,
    "skip_masked": False,
}
# `*` holds for every method, and is the schedule of google-research/mixmatch.
PAPERS: dict[str, dict[str, Any]] = {
    "*": {"steps": 2**20, "batch_size": 64, "unlabelled_batch_size": 64, "ema_decay": 0.999, "caution": 0.0}
    | {"learning_rate": 0.002, "warm_up": 0.0, "anneal": 0.0, "weight_decay": 0.02}
    | {"shift": 4 / 32, "mirror": True, "rotate": 0.0, "zoom": 0.0, "shear": 0.0, "bend": 0.0}
    | {"look_ahead": 1.0, "class_quotas": False, "screen_first": False},
    "entropy-minimization": _OLIVER | {"learning_rate": 0.003, "weight": 0.06, "ramp": 0.0},
    "pseudo-label": _OLIVER
    | {"learning_rate": 3e-4, "weight": 1.0, "ramp": 0.4, "ramp_shape": "gaussian", "threshold": 0.95},
    "pi-model": _LAINE | {"weight": 100.0},
    "temporal-ensembling": _LAINE | {"weight": 30.0, "prediction_decay": 0.6, "fresh_guess": False},
    "mean-teacher": _LAINE | {"weight": 100.0},
    "vat": _VAT,
    "ict": _ICT,
    "mixmatch": {"weight": 75.0, "ramp": 16_384 / 2**20, "temperature": 0.5, "views": 2, "alpha": 0.75},
    "fixmatch": _FIXMATCH | {"threshold": 0.95},
    "flexmatch": _FIXMATCH | {"threshold": 0.95},
    "freematch": _FIXMATCH | {"threshold_decay": 0.999, "fairness": 0.01},
}
