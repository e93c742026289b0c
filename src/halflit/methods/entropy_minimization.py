"""Entropy minimisation (Grandvalet and Bengio, NeurIPS 2004)."""

from dataclasses import dataclass

from torch import Tensor

from halflit.ingredients import entropy
from halflit.methods.method import SemiSupervised
from halflit.methods.step import Plan, Step
from halflit.support.settings import NonNegative


@dataclass(frozen=True, kw_only=True)
class EntropyMinimization(SemiSupervised):
    """Be confident about unlabelled rows, whatever the class."""

    name = "entropy-minimization"
    weight: NonNegative = 0.5

    def plan(self, step: Step) -> Plan:
        return Plan(step.labelled.weak(), step.labels, views=step.unlabelled.weak()[None])

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        return entropy(logits[0])
