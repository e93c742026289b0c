"""Temporal ensembling (Laine and Aila, https://arxiv.org/abs/1610.02242)."""

from dataclasses import dataclass

from torch import Tensor, nn

from halflit.ingredients import PredictionEMA, guess_labels
from halflit.ingredients.ramps import Ramp
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step
from halflit.support.settings import Fraction, NonNegative


@dataclass(frozen=True, kw_only=True)
class TemporalEnsembling(TargetMatching):
    """A row's target is the moving average of the predictions at its earlier visits."""

    name = "temporal-ensembling"
    weight: NonNegative = 20.0
    ramp_shape: Ramp = "gaussian"
    prediction_decay: Fraction = 0.6
    # A short run visits most rows once or never, so one more view, predicted now, joins the average.
    # False is the paper's method, in which a row's first visit teaches nothing.
    fresh_guess: bool = True

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        return PredictionEMA(len(labels), classes, self.prediction_decay)

    def plan(self, step: Step) -> Plan:
        rows = step.unlabelled
        targets = step.memory(rows.ids, step.predict(rows.weak()).softmax(-1) if self.fresh_guess else None)
        return Plan(step.labelled.weak(), step.labels, rows.weak()[None], targets, mask=targets.any(-1))

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        step.memory.update(step.unlabelled.ids, guess_labels(logits))
