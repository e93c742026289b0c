"""FlexMatch (Zhang et al., https://arxiv.org/abs/2110.08263)."""

from dataclasses import dataclass

from torch import Tensor, nn

from halflit.ingredients import CurriculumThresholds
from halflit.methods.fixmatch import FixMatch
from halflit.methods.step import Plan, Step


@dataclass(frozen=True, kw_only=True)
class FlexMatch(FixMatch):
    """FixMatch with a lower threshold for the classes that are learnt less well."""

    name = "flexmatch"

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        return CurriculumThresholds(len(labels), classes, self.threshold)

    def thresholds(self, step: Step) -> Tensor:
        return step.memory(step.active)

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        step.memory.update(step.unlabelled.ids, plan.guesses)
