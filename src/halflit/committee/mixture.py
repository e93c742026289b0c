"""Classes as Gaussians with one covariance, fitted to the whole pool by expectation-maximisation."""

import torch
from torch import Tensor

from halflit.committee.folds import Folds
from halflit.committee.linear import denoised
from halflit.neighbours.space import Space

SHRINKAGE = 0.3  # of the covariance, toward a sphere


def fit_mixture(space: Space, folds: Folds, start: Tensor, *, rounds: int, anchor: float, own_shares: bool) -> Tensor:
    """Probabilities, from the (rows, draws, classes) probabilities `start`.

    Each mean stays `anchor` of the way toward its labelled rows. Classes are equally likely, or have `own_shares`.
    """
    points, seeds, beliefs = space.points, folds.seeds[:, : start.shape[1]], start
    total, sphere = points.T @ points / len(points), torch.eye(points.shape[1])
    labelled_means, shown = torch.einsum("ldc,lf->dcf", seeds, points[: len(seeds)]), seeds.sum(2, keepdim=True) > 0
    for _ in range(rounds):
        beliefs = torch.cat([torch.where(shown, seeds.sign(), beliefs[: len(seeds)]), beliefs[len(seeds) :]])
        sizes = beliefs.sum(0).clamp(min=1e-6)
        means = torch.einsum("rdc,rf->dcf", beliefs, points) / sizes[..., None]
        within = total - (means * sizes[..., None]).mT @ means / len(points)
        variance = within.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-6)[:, None, None]
        means = means.lerp(labelled_means, anchor)
        slopes = torch.linalg.solve((1 - SHRINKAGE) * within + SHRINKAGE * variance * sphere, means.mT).mT
        offsets = own_shares * sizes.log() - (slopes * means).sum(2) / 2
        beliefs = space.smooth((torch.einsum("rf,dcf->rdc", points, slopes) + offsets).softmax(2), 1)
    return beliefs


def mixture(space: Space, folds: Folds, start: Tensor | None = None) -> Tensor:
    """Starts from the logits of `denoised`. Give them as `start` if they are at hand."""
    start = space.smooth((denoised(space, folds) if start is None else start).softmax(2), 2)
    beliefs = fit_mixture(space, folds, start, rounds=10, anchor=0.1, own_shares=False)
    return (beliefs + 0.3 / beliefs.shape[2]).log()
