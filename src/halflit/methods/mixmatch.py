"""MixMatch (Berthelot et al., https://arxiv.org/abs/1905.02249)."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from halflit.ingredients import DistributionAlignment, guess_labels, sharpen
from halflit.methods.method import TargetMatching
from halflit.methods.step import Batch, Plan, Step
from halflit.support.settings import Count, NonNegative, Positive


@dataclass(frozen=True, kw_only=True)
class MixMatch(TargetMatching):
    """Guess a label from K views, sharpen it, and mix labelled and unlabelled rows together."""

    name = "mixmatch"
    weight: NonNegative = 150.0
    views: Count = 2  # K
    temperature: Positive = 0.3  # 1 turns sharpening off
    alpha: NonNegative = 0.75  # 0 turns mixup off
    teacher_guesses: bool = False
    alignment: NonNegative = 0.0  # how hard guesses are pulled toward the labels' class shares; not in the paper

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        return DistributionAlignment(labels[labels >= 0].bincount(minlength=classes), self.alignment)

    def plan(self, step: Step) -> Plan:
        by_view = (self.views, len(step.unlabelled.ids))
        views = torch.stack([self.view(step.unlabelled) for _ in range(self.views)])
        seen = self.guess_from(step.unlabelled, views)
        logits = step.predict(seen.flatten(0, 1), teacher=self.teacher_guesses)
        guesses = guess_labels(logits.unflatten(0, seen.shape[:2]))
        sharpened = sharpen(step.memory(guesses), self.temperature)

        inputs = torch.cat([self.view(step.labelled), *views])
        targets = torch.cat([step.labels, sharpened.repeat(self.views, 1)])
        inputs, targets, mixing = step.mixup(inputs, targets, self.alpha)

        split = len(step.labels)
        return Plan(
            labelled=inputs[:split],
            labels=targets[:split],
            views=inputs[split:].unflatten(0, by_view),
            targets=targets[split:].unflatten(0, by_view),
            guesses=guesses,
            mixing=mixing,
        )

    def view(self, batch: Batch) -> Tensor:
        return batch.weak()

    def guess_from(self, batch: Batch, views: Tensor) -> Tensor:
        return views

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        step.memory.update(plan.guesses)

    def for_scoring(self) -> Self:
        return replace(self, alpha=0)
