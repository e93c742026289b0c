"""Evidence for selectors, drawn from any method's per-row loss."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.errors import Diverged
from halflit.methods import Method, SemiSupervised, Step
from halflit.networks import features_and_logits
from halflit.selectors import Evidence, Survey
from halflit.training.inference import chunks, evaluating
from halflit.training.pool import Pool
from halflit.training.sharding import sharded


@dataclass(frozen=True)
class RunSurvey(Survey):
    """Networks are in evaluation mode, so that a row's evidence does not depend on the rows beside it."""

    pool: Pool
    network: nn.Module
    teacher: nn.Module
    classes: int
    method: Method
    step_on: Callable[[Tensor], Step]
    autocast: Callable[[], AbstractContextManager]

    def pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        return chunks(self.pool, rows)

    def inputs(self, rows: Tensor) -> Tensor:
        return self.pool.fetch(rows)

    def observe(self, rows: Tensor, *, augment: bool = False, teacher: bool = False) -> tuple[Tensor, Tensor]:
        network = self.teacher if teacher else self.network

        def measure(ids: Tensor) -> tuple[Tensor, Tensor]:
            return self._forward(network, self.pool.batch(ids).weak() if augment else self.inputs(ids))

        features, logits = self._sweep(measure, rows)
        return features, logits

    def evidence(self, rows: Tensor) -> Evidence:
        return Evidence(*self._sweep(self._evidence, rows))

    def _evidence(self, ids: Tensor) -> Evidence:
        assert isinstance(self.method, SemiSupervised)
        method = self.method.for_scoring()
        with self.autocast():
            plan = method.plan(self.step_on(ids))
        assert plan.views is not None
        outputs = list(self._forward(self.network, plan.views.flatten(0, 1)))
        if mixing := plan.mixing:  # no labelled row is a partner, in a plan that is fit for scoring
            skipped = len(plan.labelled)
            outputs = [mixing(functional.pad(part, (0, 0, skipped, 0)))[skipped:] for part in outputs]
        features, logits = (part.unflatten(0, plan.views.shape[:2]) for part in outputs)
        with torch.enable_grad():
            (gradients,) = torch.autograd.grad(method.loss(logits.requires_grad_(), plan).sum(), logits)
        return Evidence(features.transpose(0, 1), gradients.transpose(0, 1), logits.detach().mean(0))

    def _forward(self, network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), self.autocast():
            both = sharded(lambda rows: torch.cat(features_and_logits(network, rows), -1), inputs)
        features, logits = both.tensor_split([-self.classes], -1)
        if not logits.isfinite().all():
            raise Diverged
        return features, logits

    def _sweep(self, measure: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor) -> list[Tensor]:
        wholes: list[Tensor] = []
        start = 0
        with evaluating(self.network):
            for parts in map(measure, self.pieces(rows)):
                wholes = wholes or [part.new_empty(len(rows), *part.shape[1:]) for part in parts]
                for whole, part in zip(wholes, parts, strict=True):
                    whole[start : start + len(part)] = part
                start += len(parts[0])
        return wholes
