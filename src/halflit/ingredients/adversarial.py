"""Adversarial (https://arxiv.org/abs/1412.6572) and virtual adversarial (https://arxiv.org/abs/1704.03976) losses."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.ingredients.losses import kl_divergence
from halflit.ingredients.statistics import frozen_statistics
from halflit.support.randomness import draw_seed, seeded

Predictor = Callable[[Tensor], Tensor]

# The power iteration's probe, as a share of epsilon. The paper's 1e-6 is lost to rounding in float32.
XI = 0.01


def virtual_adversarial_loss(
    network: nn.Module, inputs: Tensor, epsilon: float | Tensor, iterations: int = 1
) -> Tensor:
    """`KL(p(y|x) || p(y|x + r))` for each row, with the worst r of length `epsilon`. It needs no labels."""
    predict = _repeatable(network)
    nudges, targets = virtual_adversarial_nudges(predict, inputs, epsilon, iterations)
    return kl_divergence(predict(inputs + nudges).float(), targets)


def adversarial_loss(network: nn.Module, inputs: Tensor, labels: Tensor, epsilon: float | Tensor) -> Tensor:
    """The same with each row's true class number in place of `p(y|x)`."""
    predict = _repeatable(network)

    def loss(logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits.float(), labels, reduction="none")

    return loss(predict(inputs + epsilon * _steepest_ascent(lambda moved: loss(predict(moved)), inputs)))


def virtual_adversarial_nudges(
    predict: Predictor, inputs: Tensor, epsilon: float | Tensor, iterations: int = 1
) -> tuple[Tensor, Tensor]:
    """The nudges that change the predictions most, by power iteration, and the predictions before them.

    `predict` gives logits, and must use one dropout mask in all its calls. Parameter gradients are left alone.
    """
    with torch.autocast(inputs.device.type, enabled=False):  # bf16 would round the probe away
        with torch.no_grad():
            targets = predict(inputs).softmax(-1)
        directions = _unit_rows(torch.randn_like(inputs))
        for _ in range(iterations):
            probe = inputs + XI * epsilon * directions
            found = _steepest_ascent(lambda moved: kl_divergence(predict(moved), targets), probe)
            directions = _unit_rows(found + 1e-12 * directions)  # where the loss is flat, keep the old direction
    return epsilon * directions, targets


def sketched_adversarial_nudges(predict: Predictor, inputs: Tensor, epsilon: float | Tensor) -> tuple[Tensor, Tensor]:
    """One power iteration that starts from a random change of the logits, not of the inputs.

    That needs no finite difference, so it saves a forward pass and holds in bf16.
    """
    with torch.enable_grad():
        inputs = inputs.detach().requires_grad_()
        logits = predict(inputs)
    targets, change = logits.detach().softmax(-1), torch.randn_like(logits)
    change -= change.gather(-1, targets.argmax(-1, keepdim=True))  # exact even where a probability rounds to 1
    pull = _unit_rows(targets * (change - (targets * change).sum(-1, keepdim=True)))  # the KL's Hessian, times it
    (found,) = torch.autograd.grad(logits, inputs, pull)
    return epsilon * _unit_rows(found), targets


def _steepest_ascent(loss: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    with torch.enable_grad():
        inputs = inputs.detach().requires_grad_()
        return _unit_rows(torch.autograd.grad(loss(inputs).sum(), inputs)[0])


def _unit_rows(rows: Tensor) -> Tensor:
    # A confident row's gradient is so small that its square underflows, so scale by the largest entry first.
    flat = functional.normalize(rows.flatten(1), p=torch.inf, eps=torch.finfo(rows.dtype).tiny)
    return functional.normalize(flat).reshape(rows.shape)


def _repeatable(network: nn.Module) -> Predictor:
    """The network with one dropout mask for every call, and its running statistics left alone."""
    seed = draw_seed()

    def predict(inputs: Tensor) -> Tensor:
        with seeded(seed, inputs.device), frozen_statistics(network):
            return network(inputs)

    return predict
