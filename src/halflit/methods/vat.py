"""Virtual adversarial training (Miyato et al., https://arxiv.org/abs/1704.03976)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from halflit.ingredients import entropy, frozen_statistics, spread, virtual_adversarial_nudges
from halflit.ingredients.adversarial import sketched_adversarial_nudges
from halflit.ingredients.losses import Distance
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.support.settings import Count, NonNegative


@dataclass(frozen=True, kw_only=True)
class VAT(TargetMatching):
    """A prediction should survive the small nudge that disturbs it most."""

    name = "vat"
    distance: Distance = "kl"
    include_labelled: bool = True
    epsilon: NonNegative = 0.3  # the nudge's length, as a share of the batch's `spread`
    power_iterations: Count = 1
    probe: Literal["logits", "inputs"] = "logits"  # where a single iteration starts; inputs is the paper's, and slower
    entropy_weight: NonNegative = 0.0  # the paper's VAT + EntMin has 1

    def plan(self, step: Step) -> Plan:
        labelled, rows = step.labelled.weak(), step.unlabelled.weak()

        def views(nudged: Tensor) -> Tensor:
            return torch.stack([nudged, rows] if self.entropy_weight else [nudged])

        def rehearse(nudged: Tensor) -> Tensor:
            with frozen_statistics(step.network):
                return step.forward(labelled, views(nudged))[1][0]

        radius = self.epsilon * spread(torch.cat([labelled, rows]))
        if self.probe == "logits" and self.power_iterations == 1:
            nudges, targets = sketched_adversarial_nudges(rehearse, rows, radius)
        else:
            nudges, targets = virtual_adversarial_nudges(rehearse, rows, radius, self.power_iterations)
        return Plan(labelled, step.labels, views(rows + nudges), targets)

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        return super().loss(logits[:1], plan) + self.entropy_weight * entropy(logits[-1])
