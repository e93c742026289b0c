"""MixMatch retuned for thousands of steps where its paper has a million."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from halflit.ingredients import DistributionAlignment, confidence_mask, guess_labels, sharpen
from halflit.ingredients.losses import Distance
from halflit.methods.anchored import AnchoredMixMatch
from halflit.methods.step import Plan, Step, passing
from halflit.support.settings import Fraction, NonNegative, Positive, Share


@dataclass(frozen=True, kw_only=True)
class FastMixMatch(AnchoredMixMatch):
    """The labels train alone at first. Then the weight EMA's aligned and sharpened guesses teach strong views."""

    name = "fast-mixmatch"
    weight: NonNegative = 2.0
    distance: Distance = "cross-entropy"
    delay: Fraction = 0.15  # the share of the run before the ramp starts; the pool costs nothing until then
    ramp: Share = 0.25
    caution: NonNegative = 0.0
    teacher_guesses: bool = True
    alignment: NonNegative = 1.0
    balance: Share = 0.0  # guesses are aligned to the labels' class shares at 0, and to even ones at 1
    temperature: Positive = 0.3
    threshold: Share = 0.0  # of a guess's confidence, before it is sharpened
    alpha: NonNegative = 0.0
    smoothing: Fraction = 0.1  # the share of each target that is spread over all classes
    strong_labels: Share = 1.0  # the share of the labelled batch that gets a strong view

    def start(self, labels: Tensor, classes: int) -> nn.Module:
        counts = labels[labels >= 0].bincount(minlength=classes)
        return DistributionAlignment(counts ** (1 - self.balance), self.alignment)

    def is_waiting(self, progress: float) -> bool:
        return progress < self.delay

    def weight_at(self, progress: float) -> float:
        return 0.0 if self.is_waiting(progress) else super().weight_at(progress - self.delay)

    def plan(self, step: Step) -> Plan:
        pool, (split, classes) = step.unlabelled, step.labels.shape
        labelled = step.labelled.partly_strong(self.strong_labels)
        if self.is_waiting(step.progress):
            rows, targets = len(pool.ids), self._smoothed(step.labels)
            nothing, mask = targets.new_zeros(rows, classes), targets.new_zeros(rows)
            unused = labelled.new_zeros(()).expand(1, rows, *labelled.shape[1:])
            return Plan(labelled, targets, unused, nothing, mask, needed=pool.ids[:0])

        guesses = guess_labels(step.predict(pool.inputs, teacher=self.teacher_guesses)[None])
        aligned = step.memory(guesses)
        mask, by_view = confidence_mask(aligned, self.threshold), (self.views, len(pool.ids))
        inputs = torch.cat([labelled, *(pool.strong() for _ in range(self.views))])
        targets = torch.cat([step.labels, sharpen(aligned, self.temperature).repeat(self.views, 1)])
        inputs, targets, mixing = step.mixup(inputs, self._smoothed(targets), self.alpha)
        return Plan(
            labelled=inputs[:split],
            labels=targets[:split],
            views=inputs[split:].unflatten(0, by_view),
            targets=targets[split:].unflatten(0, by_view),
            mask=mask,
            guesses=guesses,
            mixing=mixing,
            needed=None if mixing else passing(mask),
        )

    def update(self, step: Step, plan: Plan, logits: Tensor) -> None:
        if plan.guesses is not None:
            super().update(step, plan, logits)

    def for_scoring(self) -> Self:
        return replace(self, alpha=0, delay=0)

    def _smoothed(self, targets: Tensor) -> Tensor:
        return targets * (1 - self.smoothing) + self.smoothing / targets.shape[-1]
