"""The contract between a method and the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from torch import Tensor, nn

from halflit.committee import Verdict
from halflit.ingredients.losses import DISTANCES, Distance
from halflit.ingredients.ramps import RAMPS, Ramp
from halflit.methods.step import Plan, Step
from halflit.neighbours.view import View
from halflit.support.settings import NonNegative, Settings, Share


@dataclass(frozen=True, kw_only=True)
class Method(Settings, ABC):
    """A method holds settings only, so one instance can serve many runs. Its state lives in `Step.memory`."""

    name: ClassVar[str] = "custom"
    uses_strong_views: ClassVar[bool] = False  # whether the strong augmentation's settings apply
    needs_pool: ClassVar[bool] = False

    def for_classes(self, classes: int) -> Self:
        """This method, with defaults that were chosen for ten classes or more adapted to `classes`."""
        return self

    def is_waiting(self, progress: float) -> bool:
        """Whether a step here leaves the pool out, so that a time limit should not judge the others by it."""
        return False

    def guess(
        self, views: Mapping[str, View], labels: Tensor, classes: int, pool: Tensor, unseen: Tensor
    ) -> Verdict | None:
        """Guesses for `pool` that are fixed before training. The labels of the `unseen` rows may only check them."""
        return None

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        """The memory of a new run, given each row's class number or -1."""
        return nn.Module()

    @abstractmethod
    def plan(self, step: Step) -> Plan:
        """Build the views and targets, and change no state."""

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        """Change `step.memory` after the optimiser's step, given the views' detached logits."""


@dataclass(frozen=True, kw_only=True)
class SemiSupervised(Method):
    """Adds `weight_at(progress)` times `fit_gate` times the mean of `loss` to the labelled cross-entropy."""

    needs_pool = True
    weight: NonNegative = 1.0
    ramp: Share = 0.6  # the share of the run over which the weight rises
    ramp_shape: Ramp = "linear"
    # Holds the weight back while the labelled rows are fitted badly, which is when a constant prediction would
    # satisfy the unlabelled loss best. 0 turns it off, as in the papers.
    caution: NonNegative = 2.0
    include_labelled: bool = False  # whether labelled rows join the unlabelled batch too

    def weight_at(self, progress: float) -> float:
        return self.weight * RAMPS[self.ramp_shape](progress, self.ramp)

    @abstractmethod
    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        """One value for each unlabelled row, from (views, rows, classes) logits."""

    def batch_loss(self, logits: Tensor, plan: Plan, step: Step) -> Tensor:
        """A further term that belongs to the whole batch. Selectors do not see it."""
        return logits.new_zeros(())

    def for_scoring(self) -> Self:
        """The variant whose loss selectors differentiate, for methods that blend rows together."""
        return self


@dataclass(frozen=True, kw_only=True)
class TargetMatching(SemiSupervised):
    """The loss is the distance of each view's prediction from the plan's detached targets, times its mask."""

    distance: Distance = "squared-error"

    def loss(self, logits: Tensor, plan: Plan) -> Tensor:
        assert plan.targets is not None, f"{type(self).__name__}.plan must give targets"
        losses = DISTANCES[self.distance](logits, plan.targets.detach()).mean(0)
        return losses if plan.mask is None else losses * plan.mask

    def for_classes(self, classes: int) -> Self:
        # Squared error is a mean over classes, so with fewer of them one weight pulls harder, up to a collapse.
        return replace(self, weight=self.weight * min(classes / 10, 1)) if self.distance == "squared-error" else self
