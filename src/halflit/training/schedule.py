"""How long and how fast a network is trained."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from halflit.ingredients import decay_groups, linear_ramp
from halflit.support.hardware import Precision
from halflit.support.settings import Count, Fraction, NonNegative, Positive, Settings, Share
from halflit.training.muon import MATRIX_SHARE, Muon

CURVES = {
    "quarter-cosine": lambda progress: math.cos(math.pi / 2 * progress),
    "half-cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "linear": lambda progress: 1 - progress,
}


@dataclass(frozen=True, kw_only=True)
class Schedule(Settings):
    steps: Count = 1000
    minutes: NonNegative = 0.0  # above 0, `steps` becomes as many as fit into this time
    batch_size: Count = 32  # labelled rows a step
    unlabelled_batch_size: Count = 32
    balance: Share = 0.0  # 0 draws the labels in their class shares, and 1 draws every class as often
    optimiser: Literal["adamw", "sgd", "muon"] = "adamw"  # SGD has Nesterov momentum 0.9
    learning_rate: Positive = 0.02
    warm_up: Share = 0.03  # share of the run
    anneal: Share = 1.0  # the rate follows this much of its curve: 0 is constant, 1 ends at zero
    anneal_shape: Literal["quarter-cosine", "half-cosine", "linear"] = "quarter-cosine"
    weight_decay: NonNegative = 0.1
    ema_decay: Fraction = 0.99
    hold_out: Fraction = 0.0  # the share of the labels that judges the run, and joins it near the end
    precision: Precision = "auto"

    def learning_rate_at(self, step: int) -> float:
        warmth = linear_ramp((step + 1) / self.steps, self.warm_up)
        return self.learning_rate * warmth * CURVES[self.anneal_shape](self.anneal * step / self.steps)

    def head_rate_at(self, step: int) -> float:
        """The rate of the last layer, where selectors look ahead."""
        return self.learning_rate_at(step) * (MATRIX_SHARE if self.optimiser == "muon" else 1)

    def build_optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        if self.optimiser == "muon":
            return Muon(network, self.learning_rate, self.weight_decay)
        groups = decay_groups(network, self.weight_decay)
        if self.optimiser == "adamw":
            return torch.optim.AdamW(groups, self.learning_rate, fused=True)
        # SGD's own weight decay is a term of the gradient, which momentum would multiply by ten.
        decoupled = [{"params": group["params"], "decoupled_decay": group["weight_decay"]} for group in groups]
        optimiser = torch.optim.SGD(decoupled, self.learning_rate, momentum=0.9, nesterov=True, fused=True)
        optimiser.register_step_pre_hook(_decay)
        return optimiser


@torch.no_grad()
def _decay(optimiser: torch.optim.Optimizer, *_: object) -> None:
    for group in optimiser.param_groups:
        if group["decoupled_decay"] and group["params"]:
            torch._foreach_mul_(group["params"], 1 - group["lr"] * group["decoupled_decay"])
