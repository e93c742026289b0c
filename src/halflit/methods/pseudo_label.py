"""Pseudo-labelling (Lee, 2013), with the threshold of Oliver et al., https://arxiv.org/abs/1804.09170."""

from dataclasses import dataclass

from torch import Tensor

from halflit.ingredients import confidence_mask, cross_entropy, guess_labels, harden
from halflit.methods.method import SemiSupervised
from halflit.methods.step import Plan, Step
from halflit.support.settings import Share


@dataclass(frozen=True, kw_only=True)
class PseudoLabel(SemiSupervised):
    """Take a confident prediction as the row's label."""

    name = "pseudo-label"
    threshold: Share = 0.9

    def plan(self, step: Step) -> Plan:
        return Plan(step.labelled.weak(), step.labels, views=step.unlabelled.weak()[None])

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        guesses = guess_labels(logits)
        return cross_entropy(logits[0], harden(guesses)) * confidence_mask(guesses, self.threshold)
