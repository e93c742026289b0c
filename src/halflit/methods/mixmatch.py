"""MixMatch (Berthelot et al., https://arxiv.org/abs/1905.02249)."""

from dataclasses import dataclass, replace
from typing import Self

import torch

from halflit.ingredients import guess_labels, mixup, sharpen
from halflit.methods.method import SemiSupervised
from halflit.methods.step import Plan, Step
from halflit.settings import Count, NonNegative, Positive, Share


@dataclass(frozen=True, kw_only=True)
class MixMatch(SemiSupervised):
    """Guess a label from K views, sharpen it, and mix labelled and unlabelled rows together."""

    name = "mixmatch"
    weight: NonNegative = 150.0
    ramp: Share = 0.6
    views: Count = 2  # K
    temperature: Positive = 0.3  # 1 turns sharpening off
    alpha: NonNegative = 0.75  # 0 turns mixup off
    teacher_guesses: bool = False

    def plan(self, step: Step) -> Plan:
        by_view = (self.views, len(step.unlabelled.ids))
        views = torch.cat([step.unlabelled.weak() for _ in range(self.views)])
        logits = step.predict(views, teacher=self.teacher_guesses).unflatten(0, by_view)
        guesses = sharpen(guess_labels(logits), self.temperature)

        inputs = torch.cat([step.labelled.weak(), views])
        targets = torch.cat([step.labels, guesses.repeat(self.views, 1)])
        inputs, targets = mixup(inputs, targets, self.alpha)

        split = len(step.labels)
        return Plan(
            labelled=inputs[:split],
            labels=targets[:split],
            views=inputs[split:].unflatten(0, by_view),
            targets=targets[split:].unflatten(0, by_view),
        )

    def for_scoring(self) -> Self:
        return replace(self, alpha=0)
