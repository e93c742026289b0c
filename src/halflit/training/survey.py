"""Evidence for selectors, drawn from any method's per-row loss."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from halflit.methods import SemiSupervised, Step
from halflit.networks import features_and_logits
from halflit.selectors import Evidence
from halflit.training.inference import chunks, evaluating
from halflit.training.pool import Pool


@dataclass
class RunSurvey:
    """The `halflit.selectors.Survey` of a run in progress.

    The network is in evaluation mode, so that a row's evidence does not depend on the rows beside it.
    """

    network: nn.Module
    pool: Pool
    method: SemiSupervised
    step_on: Callable[[Tensor], Step]
    autocast: Callable[[], torch.autocast]
    unlabelled: Tensor
    labelled: Tensor
    labels: Tensor
    visits: int
    learning_rate: float
    weight: float

    def observe(self, rows: Tensor, *, augment: bool = False) -> tuple[Tensor, Tensor]:
        def look(ids: Tensor) -> tuple[Tensor, Tensor]:
            return self._forward(self.pool.batch(ids).weak() if augment else self.pool.fetch(ids))

        features, logits = self._sweep(look, rows)
        return features, logits

    def evidence(self, rows: Tensor) -> Evidence:
        return Evidence(*self._sweep(self._evidence, rows))

    def _evidence(self, ids: Tensor) -> Evidence:
        method = self.method.for_scoring()
        with self.autocast():
            plan = method.plan(self.step_on(ids))
        assert plan.views is not None
        features, logits = (part.unflatten(0, plan.views.shape[:2]) for part in self._forward(plan.views.flatten(0, 1)))
        with torch.enable_grad():
            (gradients,) = torch.autograd.grad(method.loss(logits.requires_grad_(), plan).sum(), logits)
        return Evidence(features.transpose(0, 1), gradients.transpose(0, 1), logits.detach().mean(0))

    def _forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), self.autocast():
            features, logits = features_and_logits(self.network, inputs)
        return features.float(), logits.float()

    def _sweep(self, look: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor) -> list[Tensor]:
        with evaluating(self.network):
            return [torch.cat(parts) for parts in zip(*map(look, chunks(self.pool, rows)), strict=True)]
