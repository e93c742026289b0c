"""Evidence for selectors, drawn from any method's per-row loss."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.errors import Diverged
from halflit.methods import SemiSupervised
from halflit.networks import features_and_logits
from halflit.selectors import Evidence
from halflit.training.inference import chunks, evaluating
from halflit.training.sharding import sharded

if TYPE_CHECKING:
    from halflit.training.trainer import Trainer


class RunSurvey:
    """The `halflit.selectors.Survey` of a trainer, at its present step.

    Networks are in evaluation mode, so that a row's evidence does not depend on the rows beside it.
    """

    def __init__(self, trainer: "Trainer", visits: int, unlabelled: Tensor) -> None:
        self._trainer, self.visits = trainer, visits
        self.unlabelled, self.validation = unlabelled, torch.cat([trainer.validation, trainer.held_out.rows])
        self.labelled = trainer.labelled[~torch.isin(trainer.labelled, self.validation)]
        self.labels = trainer.labels
        self.learning_rate = trainer.schedule.head_rate_at(trainer.step)
        self.weight = trainer.unlabelled_weight or getattr(trainer.method, "weight", 0.0)

    def pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        return chunks(self._trainer.pool, rows)

    def inputs(self, rows: Tensor) -> Tensor:
        return self._trainer.pool.fetch(rows)

    def observe(self, rows: Tensor, *, augment: bool = False, teacher: bool = False) -> tuple[Tensor, Tensor]:
        network = self._trainer.model if teacher else self._trainer.network

        def look(ids: Tensor) -> tuple[Tensor, Tensor]:
            return self._forward(network, self._trainer.pool.batch(ids).weak() if augment else self.inputs(ids))

        features, logits = self._sweep(look, rows)
        return features, logits

    def evidence(self, rows: Tensor) -> Evidence:
        return Evidence(*self._sweep(self._evidence, rows))

    def _evidence(self, ids: Tensor) -> Evidence:
        assert isinstance(self._trainer.method, SemiSupervised)
        method = self._trainer.method.for_scoring()
        with self._trainer.autocast():
            plan = method.plan(self._trainer.step_on(ids))
        assert plan.views is not None
        outputs = list(self._forward(self._trainer.network, plan.views.flatten(0, 1)))
        if mixing := plan.mixing:  # no labelled row is a partner, in a plan that is fit for scoring
            skipped = len(plan.labelled)
            outputs = [mixing(functional.pad(part, (0, 0, skipped, 0)))[skipped:] for part in outputs]
        features, logits = (part.unflatten(0, plan.views.shape[:2]) for part in outputs)
        with torch.enable_grad():
            (gradients,) = torch.autograd.grad(method.loss(logits.requires_grad_(), plan).sum(), logits)
        return Evidence(features.transpose(0, 1), gradients.transpose(0, 1), logits.detach().mean(0))

    def _forward(self, network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), self._trainer.autocast():
            both = sharded(lambda rows: torch.cat(features_and_logits(network, rows), -1), inputs)
        features, logits = both.tensor_split([-self._trainer.classes], -1)
        if not logits.isfinite().all():
            raise Diverged
        return features, logits

    def _sweep(self, look: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor) -> list[Tensor]:
        wholes: list[Tensor] = []
        start = 0
        with evaluating(self._trainer.network):
            for parts in map(look, self.pieces(rows)):
                wholes = wholes or [part.new_empty(len(rows), *part.shape[1:]) for part in parts]
                for whole, part in zip(wholes, parts, strict=True):
                    whole[start : start + len(part)] = part
                start += len(parts[0])
        return wholes
