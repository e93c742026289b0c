"""The Π-model (Laine and Aila, https://arxiv.org/abs/1610.02242)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.ingredients.losses import DISTANCES
from halflit.ingredients.ramps import Ramp
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.support.settings import NonNegative


@dataclass(frozen=True, kw_only=True)
class PiModel(TargetMatching):
    """Two views of a row should get the same prediction. The gradient flows into both."""

    name = "pi-model"
    weight: NonNegative = 20.0
    ramp_shape: Ramp = "gaussian"

    def plan(self, step: Step) -> Plan:
        views = torch.stack([step.unlabelled.weak(), step.unlabelled.weak()])
        return Plan(step.labelled.weak(), step.labels, views)

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        return DISTANCES[self.distance](logits[0], logits[1].softmax(-1))
