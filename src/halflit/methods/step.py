"""What a method is given at each step, and what it gives back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from halflit.ingredients import frozen_statistics
from halflit.ingredients.mixing import Mixing
from halflit.support.randomness import seeded


@dataclass(frozen=True)
class Batch:
    """Rows of the pool. Each call of `weak` or `strong` draws a new view of all of them."""

    ids: Tensor
    inputs: Tensor
    weak: Callable[[], Tensor]
    strong: Callable[[], Tensor]

    def partly_strong(self, share: float) -> Tensor:
        """Strong views of the first `share` of the rows, and weak views of the others."""
        count = round(share * len(self.ids))
        if 0 < count < len(self.ids):
            return torch.cat([self.strong()[:count], self.weak()[count:]])
        return self.strong() if count else self.weak()


@dataclass(frozen=True)
class Plan:
    """The forward pass that trains. The loop runs it once, on `labelled` and every view together."""

    labelled: Tensor  # (labelled rows, ...)
    labels: Tensor  # (labelled rows, classes), probabilities
    views: Tensor | None = None  # (views, unlabelled rows, ...)
    targets: Tensor | None = None  # (unlabelled rows, classes), or that for each view
    mask: Tensor | None = None  # (unlabelled rows,), a factor on each row's loss
    guesses: Tensor | None = None  # (unlabelled rows, classes), the raw predictions, for `Method.update`
    mixing: Mixing | None = None  # of the features of `labelled` and then the views; see `Step.mixup`
    needed: Tensor | None = None  # places of the only unlabelled rows to run; the others get logits of zero


def passing(mask: Tensor) -> Tensor | None:
    """`Plan.needed`: the rows that pass, and others to fill an eighth of the batch, as each size costs new kernels."""
    if not mask.is_cpu:  # counting would stall an accelerator
        return None
    eighth = math.ceil(len(mask) / 8)
    return mask.argsort(descending=True, stable=True)[: (int(mask.sum()) // eighth + 1) * eighth]


@dataclass(frozen=True)
class Step:
    labelled: Batch
    labels: Tensor  # (labelled rows, classes), one-hot
    unlabelled: Batch
    active: Tensor  # the ids of all unlabelled rows that are being trained on
    network: nn.Module
    teacher: nn.Module  # the weight EMA of `network`
    memory: Any  # the module from `Method.start`; only `Method.update` may change it
    progress: float  # the share of the run that is done
    dropout_seed: int
    run: Callable[[nn.Module, Tensor], Tensor]  # a network's float32 logits, which many processes may share out
    guesses: Tensor | None = None  # for `unlabelled`, from `Method.guess`; zeros for a row that it left out

    @torch.no_grad()
    def predict(self, inputs: Tensor, *, teacher: bool = False) -> Tensor:
        """Detached float32 logits. Running statistics stay as they are."""
        if teacher:
            return self.run(self.teacher, inputs)
        with frozen_statistics(self.network):
            return self.run(self.network, inputs)

    def mixup(self, inputs: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor, Mixing | None]:
        """Mixed inputs and targets. For a network with `mix_features`, the inputs' mixing is left for the plan."""
        mixing = Mixing.draw(inputs, alpha)
        if getattr(self.network, "mix_features", False):
            return inputs, mixing(targets), mixing
        return mixing(inputs), mixing(targets), None

    def forward(
        self, labelled: Tensor, views: Tensor | None, mixing: Mixing | None = None, needed: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The pass that trains: labelled rows and views together, so that BatchNorm sees a mixed batch.

        Every call in one step uses the same dropout masks, so a method can rehearse it under `frozen_statistics`.
        """
        views = labelled[None, :0] if views is None else views
        if needed is not None:
            labelled_logits, logits = self.forward(labelled, views[:, needed])
            return labelled_logits, logits.new_zeros(*views.shape[:2], logits.shape[2]).index_copy(1, needed, logits)
        with seeded(self.dropout_seed, labelled.device):
            logits = self.run(self.network, torch.cat([labelled, views.flatten(0, 1)]))
        logits = mixing(logits) if mixing else logits  # the head is linear, so this equals mixing its features
        return logits[: len(labelled)], logits[len(labelled) :].unflatten(0, views.shape[:2])
