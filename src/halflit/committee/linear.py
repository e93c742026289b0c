"""Logistic regression, on the rows as they are or as the pool suggests they should be."""

import torch
from torch import Tensor

from halflit.committee.folds import Folds
from halflit.neighbours.space import Space

FREEDOM = 30.0  # scikit-learn's C, for rows of unit length
ITERATIONS = 30
FAINT = 0.03  # the share of the variance at which a direction counts half


def linear(space: Space, folds: Folds) -> Tensor:
    """From the labelled rows alone."""
    known = space.rows[: len(folds.labels)]
    scale = (known - known.mean(0)).square().sum(1).mean().sqrt().clamp(min=1e-12)
    return _regress((space.rows - known.mean(0)) / scale, folds)


def denoised(space: Space, folds: Folds) -> Tensor:
    """With the directions in which the pool varies little shrunk, as they hold mostly noise."""
    variances = space.points.square().mean(0)
    return _regress(space.points * (variances / (variances + FAINT)).sqrt(), folds)


def smoothed(space: Space, folds: Folds) -> Tensor:
    """On rows that are averaged with their neighbours."""
    return _regress(space.smooth(space.points, 8), folds)


@torch.enable_grad()
def _regress(points: Tensor, folds: Folds) -> Tensor:
    """All draws are solved together, and every class counts alike."""
    count, draws, classes = folds.seeds.shape
    worth = folds.per_class  # by the plain mean, a class with two labels beside hundreds would be fenced in
    weights, biases = (torch.zeros(*rows, draws * classes, requires_grad=True) for rows in ([points.shape[1]], []))
    optimiser = torch.optim.LBFGS([weights, biases], max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe")

    def measure() -> Tensor:
        optimiser.zero_grad()
        logits = torch.addmm(biases, points[:count], weights).view_as(folds.seeds)
        loss = weights.square().sum() / (2 * FREEDOM) - worth * (folds.seeds * logits.log_softmax(2)).sum()
        loss.backward()
        return loss.detach()

    optimiser.step(measure)
    return torch.addmm(biases.detach(), points, weights.detach()).view(-1, draws, classes)
