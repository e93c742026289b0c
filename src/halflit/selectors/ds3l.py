"""DS3L (Guo et al., ICML 2020): a small network learns a weight for each unlabelled row."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.ingredients import frozen_statistics
from halflit.networks.head import find_head
from halflit.selectors.selector import Selector
from halflit.selectors.survey import StepLosses
from halflit.support.packing import moments_of, restore_moments
from halflit.support.settings import Positive


@dataclass(frozen=True, kw_only=True)
class DS3L(Selector):
    name = "ds3l"
    look_ahead_over: Literal["head", "network"] = "head"  # the authors look ahead over the whole network
    weigher_learning_rate: Positive = 0.003

    def weigher(self, classes: int) -> nn.Module:
        return Weigher(self, classes)


class Weigher(nn.Module):
    def __init__(self, settings: DS3L, classes: int) -> None:
        super().__init__()
        self.scope = settings.look_ahead_over
        self.weigh = nn.Sequential(nn.Linear(classes, 100), nn.ReLU(), nn.Linear(100, 1), nn.Sigmoid(), nn.Flatten(0))
        # Hypergradients are tiny, and Adam's usual epsilon would swamp them.
        self.optimiser = torch.optim.Adam(self.parameters(), settings.weigher_learning_rate, eps=1e-16)
        self._moved: list[nn.Parameter] = []

    def get_extra_state(self) -> Any:
        return moments_of(self.optimiser)

    def set_extra_state(self, state: Any) -> None:
        restore_moments(self.optimiser, state)

    def forward(self, step: StepLosses) -> Tensor:
        """Learn from one look-ahead, then weigh the rows."""
        if not self._moved:
            part = find_head(step.network, step.outer_inputs) if self.scope == "head" else step.network
            self._moved = [parameter for parameter in part.parameters() if parameter.requires_grad]
        probabilities = step.logits.detach().softmax(-1)
        self.optimiser.zero_grad()
        outer_loss = loss_after_step(step, self.weigh(probabilities), self._moved)
        outer_loss.backward(inputs=list(self.parameters()), retain_graph=True)  # the real step needs the graph too
        self.optimiser.step()
        return self.weigh(probabilities).detach()


def loss_after_step(step: StepLosses, weights: Tensor, moved: Collection[nn.Parameter]) -> Tensor:
    """The outer loss once the `moved` parameters have taken a gradient step, differentiable in the rows' weights."""
    inner_loss = step.labelled_loss + (weights * step.losses).mean()
    gradients = torch.autograd.grad(inner_loss, list(moved), create_graph=True, materialize_grads=True)
    steps = dict(zip(moved, gradients, strict=True))
    ahead = {
        name: parameter.detach() - step.learning_rate * steps[parameter] if parameter in steps else parameter.detach()
        for name, parameter in step.network.named_parameters()
    }
    with frozen_statistics(step.network):
        logits = torch.func.functional_call(step.network, ahead, step.outer_inputs)
    return functional.cross_entropy(logits, step.outer_labels)
