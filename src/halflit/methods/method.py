"""The contract between a method and the training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from torch import Tensor

from halflit.ingredients.losses import DISTANCES, Distance
from halflit.ingredients.ramps import RAMPS, Ramp
from halflit.methods.step import Plan, Step
from halflit.settings import NonNegative, Settings, Share


@dataclass(frozen=True, kw_only=True)
class Method(Settings, ABC):
    """A method holds settings only, so one instance can serve many runs. Its state lives in `Step.memory`."""

    name: ClassVar[str] = "custom"

    def start(self, rows: int, classes: int) -> dict[str, Tensor]:
        """The memory of a new run on a pool of `rows`."""
        return {}

    @abstractmethod
    def plan(self, step: Step) -> Plan:
        """Build the views and targets, and change no state."""

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        """Change `step.memory` after the optimiser's step, given the views' detached logits."""


@dataclass(frozen=True, kw_only=True)
class SemiSupervised(Method):
    """Adds `weight_at(progress)` times the mean of `loss` to the labelled rows' cross-entropy."""

    weight: NonNegative = 1.0
    ramp: Share = 0.3  # the share of the run over which the weight rises
    ramp_shape: Ramp = "linear"
    distance: Distance = "squared-error"
    include_labelled: bool = False  # whether labelled rows join the unlabelled batch too

    def weight_at(self, progress: float) -> float:
        return self.weight * RAMPS[self.ramp_shape](progress, self.ramp)

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        """One value for each unlabelled row, from (views, rows, classes) logits."""
        if plan.targets is None:
            raise NotImplementedError(f"{type(self).__name__} must plan targets or define its own loss.")
        losses = DISTANCES[self.distance](logits, plan.targets.detach()).mean(0)
        return losses if plan.mask is None else losses * plan.mask

    def for_scoring(self) -> Self:
        """The variant whose loss selectors differentiate, for methods that blend rows together."""
        return self
