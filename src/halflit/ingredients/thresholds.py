"""Masks that keep only the confident guesses: 1 where a row counts, 0 where it does not."""

import torch
from torch import Tensor, nn

from halflit.ingredients.alignment import RunningMean
from halflit.ingredients.guessing import harden


def confidence_mask(probabilities: Tensor, threshold: float | Tensor) -> Tensor:
    """Whether the likeliest class reaches the threshold: one number, or one for each class."""
    confidence, classes = probabilities.max(-1)
    per_class = isinstance(threshold, Tensor) and threshold.ndim > 0
    return (confidence >= (threshold[classes] if per_class else threshold)).to(probabilities.dtype)  # type: ignore[index]


class CurriculumThresholds(nn.Module):
    """FlexMatch's thresholds: lower for the classes in which fewer rows have been confident."""

    UNVISITED, UNSURE = 0, 1  # a row's state; its confident class is stored as class + 2
    states: Tensor

    def __init__(self, rows: int, classes: int, threshold: float) -> None:
        super().__init__()
        self.classes, self.threshold = classes, threshold
        self.register_buffer("states", torch.full((rows,), self.UNVISITED))

    def forward(self, active: Tensor | None = None) -> Tensor:
        """A threshold for each class, counted over the visited rows among the `active` ids (by default, all)."""
        states = self.states if active is None else self.states[active]
        counts = states.new_zeros(self.classes + 2).scatter_add_(0, states, torch.ones_like(states))
        learnt = counts[2:] / counts[self.UNSURE :].max().clamp(min=1)  # the unsure rows make the warm-up
        return self.threshold * learnt / (2 - learnt)

    @torch.no_grad()
    def update(self, ids: Tensor, probabilities: Tensor) -> None:
        confidence, classes = probabilities.max(-1)
        states = torch.where(confidence >= self.threshold, classes + 2, self.states[ids].clamp(min=self.UNSURE))
        self.states.scatter_reduce_(0, ids, states, "amax", include_self=False)


class AdaptiveThresholds(nn.Module):
    """FreeMatch's thresholds: the running mean confidence, scaled by each class's running mean probability."""

    def __init__(self, classes: int, decay: float) -> None:
        super().__init__()
        uniform = torch.full((classes,), 1 / classes)
        self.confidence = RunningMean(uniform[0], decay)
        self.probabilities = RunningMean(uniform, decay)
        self.histogram = RunningMean(uniform, decay)  # of the likeliest classes, for `fairness`

    def forward(self) -> Tensor:
        """A threshold for each class."""
        return self.confidence.value * self.probabilities.value / self.probabilities.value.max()

    def update(self, probabilities: Tensor) -> None:
        self.confidence.update(probabilities.amax(-1))
        self.probabilities.update(probabilities)
        self.histogram.update(harden(probabilities))

    def fairness(self, probabilities: Tensor, mask: Tensor) -> Tensor:
        """FreeMatch's `sum(a log b)`: a and b are mean probability over histogram, of the past and of this batch."""
        past = _ratio(self.probabilities.value, self.histogram.value)
        present = _ratio(mask @ probabilities, mask @ harden(probabilities.detach()))
        return (past * (present + 1e-12).log()).sum()


def _ratio(probabilities: Tensor, histogram: Tensor) -> Tensor:
    ratio = probabilities / histogram.clamp(min=1e-12) * (histogram > 0)
    return ratio / ratio.sum().clamp(min=1e-12)
