"""FixMatch (Sohn et al., https://arxiv.org/abs/2001.07685)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from halflit.ingredients import confidence_mask, harden
from halflit.ingredients.losses import Distance
from halflit.methods.method import TargetMatching
from halflit.methods.step import Plan, Step, passing
from halflit.support.settings import NonNegative, Share


@dataclass(frozen=True, kw_only=True)
class WeakToStrong(TargetMatching, ABC):
    """The class predicted for a weak view is the label of a strong view, where it passes a threshold."""

    uses_strong_views = True
    ramp: Share = 0.0
    caution: NonNegative = 0.0  # the threshold does this job
    distance: Distance = "cross-entropy"
    skip_masked: bool = True  # on a CPU, leave the rows under the threshold out of the pass that trains

    @abstractmethod
    def thresholds(self, step: Step) -> float | Tensor:
        """One for all classes, or one for each."""

    def plan(self, step: Step) -> Plan:
        guesses = step.predict(step.unlabelled.weak()).softmax(-1)
        mask = confidence_mask(guesses, self.thresholds(step))
        return Plan(
            labelled=step.labelled.weak(),
            labels=step.labels,
            views=step.unlabelled.strong()[None],
            targets=harden(guesses),
            mask=mask,
            guesses=guesses,
            needed=passing(mask) if self.skip_masked else None,
        )


@dataclass(frozen=True, kw_only=True)
class FixMatch(WeakToStrong):
    name = "fixmatch"
    threshold: Share = 0.95

    def thresholds(self, step: Step) -> float | Tensor:
        return self.threshold
