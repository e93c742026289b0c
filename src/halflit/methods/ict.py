"""Interpolation consistency training (Verma et al., https://arxiv.org/abs/1903.03825)."""

from dataclasses import dataclass

from halflit.ingredients.ramps import Ramp
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.support.settings import NonNegative


@dataclass(frozen=True, kw_only=True)
class ICT(TargetMatching):
    """The prediction for a mix of two unlabelled rows should be the same mix of the teacher's predictions."""

    name = "ict"
    weight: NonNegative = 50.0
    ramp_shape: Ramp = "gaussian"
    alpha: NonNegative = 0.5

    def plan(self, step: Step) -> Plan:
        rows = step.unlabelled.weak()
        mixed, targets, second = step.mixup(rows, step.predict(rows, teacher=True).softmax(-1), self.alpha)
        labelled, labels, first = step.mixup(step.labelled.weak(), step.labels, self.alpha)
        return Plan(labelled, labels, mixed[None], targets, mixing=first.then(second) if first and second else None)
