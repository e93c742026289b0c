"""FreeMatch (Wang et al., https://arxiv.org/abs/2205.07246)."""

from dataclasses import dataclass

from torch import Tensor, nn

from halflit.ingredients import AdaptiveThresholds
from halflit.methods.fixmatch import WeakToStrong
from halflit.methods.step import Plan, Step
from halflit.support.settings import Fraction, NonNegative


@dataclass(frozen=True, kw_only=True)
class FreeMatch(WeakToStrong):
    """FixMatch with thresholds that follow the model's own confidence, and a term for fairness among classes."""

    name = "freematch"
    threshold_decay: Fraction = 0.98
    fairness: NonNegative = 0.01

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        return AdaptiveThresholds(classes, self.threshold_decay)

    def thresholds(self, step: Step) -> Tensor:
        return step.memory()

    def batch_loss(self, logits: Tensor, plan: Plan, step: Step) -> Tensor:
        return self.fairness * step.memory.fairness(logits[0].softmax(-1), plan.mask)

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        step.memory.update(plan.guesses)
