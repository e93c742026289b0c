"""The Π-model (Laine and Aila, https://arxiv.org/abs/1610.02242)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.ingredients import (
    consistency,
)
from halflit.ingredients.ramps import Ramp
from halflit.methods.method import SemiSupervised
from halflit.methods.step import Plan, Step
from halflit.settings import NonNegative


@dataclass(frozen=True, kw_only=True)
class PiModel(SemiSupervised):
    """Two views of a row should get the same prediction."""

    name = "pi-model"
    weight: NonNegative = 20.0
    ramp_shape: Ramp = "gaussian"

    def plan(self, step: Step) -> Plan:
        views = torch.stack([step.unlabelled.weak(), step.unlabelled.weak()])
        return Plan(step.labelled.weak(), step.labels, views)

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        return consistency(logits[0], logits[1])
