"""Mean teacher (Tarvainen and Valpola, https://arxiv.org/abs/1703.01780)."""

from dataclasses import dataclass

from halflit.ingredients.ramps import Ramp
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.support.settings import NonNegative


@dataclass(frozen=True, kw_only=True)
class MeanTeacher(TargetMatching):
    """The student should agree with the moving average of its own weights, which sees another view."""

    name = "mean-teacher"
    weight: NonNegative = 50.0
    ramp_shape: Ramp = "gaussian"

    def plan(self, step: Step) -> Plan:
        targets = step.predict(step.unlabelled.weak(), teacher=True).softmax(-1)
        return Plan(step.labelled.weak(), step.labels, step.unlabelled.weak()[None], targets)
