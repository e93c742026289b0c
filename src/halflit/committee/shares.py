"""How common each class is in the pool. People often label as many of each, so the labels may say nothing of it."""

import torch
from torch import Tensor
from torch.nn import functional

from halflit.committee.folds import Folds
from halflit.committee.mixture import fit_mixture
from halflit.neighbours.space import Space

# Shares are compared by their square roots, whose errors are about the same for rare and common classes.
GUESS_NOISE = 0.05  # the squared distance from even shares that one label a class gives by chance
LOPSIDED = 0.45  # the distance from even shares at which counting errs more than EM does
TYPICAL_LABELS = 30  # of a class, from which its labels show how its rows are spread
SKEW, SKEW_NOISE, SKEW_WIDTH = 0.33, 0.1, 0.06  # the distance from which a pool counts as strongly skewed


def estimate_shares(space: Space, folds: Folds, linear: Tensor, combined: Tensor) -> Tensor:
    """From the (rows, classes) logits of the guesser `linear`, and those of the whole committee for the pool.

    The committee's counts are pulled toward even shares, as far as chance could explain the difference. Guessers on a
    graph hand a very large class out to the others, so where `linear` finds one, a mixture measures it instead.
    """
    first, classes = len(folds.labels), combined.shape[1]
    counts = folds.counts
    scarcity, even = classes / counts.sum(), _roots(counts > 0)
    own, plain = (_roots(logits.argmax(1).bincount(minlength=classes)) for logits in (combined, linear[first:]))
    distance = (own - even).square().sum()
    belief = distance / (distance + GUESS_NOISE * scarcity)
    roots = even.lerp(own, belief)

    skewed = (((plain - even).norm() - SKEW - SKEW_NOISE * scarcity) / SKEW_WIDTH).sigmoid()
    if skewed > 0.02:
        start = linear.softmax(1)
        start = (start * start.mean(0))[:, None]
        mixture = fit_mixture(space, folds, start / start.sum(2, keepdim=True), rounds=6, anchor=0.3, own_shares=True)
        roots = roots.lerp(plain.lerp(_roots(mixture[first:, 0].sum(0)), 0.9), skewed)

    shares = roots.square() / roots.square().sum()
    is_drawn_at_random = counts.var() > 0.3 * counts.mean()  # a person's quotas vary less than chance would
    say = 0.5 * is_drawn_at_random * torch.maximum(belief, skewed) / (1 + 10 * scarcity)
    return shares.lerp(counts / counts.sum(), say)


def likeliest_shares(shares: Tensor, folds: Folds, calibrated: Tensor) -> Tensor:
    """Counting guesses overrates a rare class. Saerens' EM on the pool's probabilities does not, but is noisier.

    So it has a say where there are many labels, or where the pool is so skewed that counting errs more.
    """
    skewed = float((((shares.sqrt() - len(shares) ** -0.5).norm() - LOPSIDED) / 0.04).sigmoid())
    say = max(folds.per_class**2 / (folds.per_class**2 + TYPICAL_LABELS**2), 0.6 * skewed) * _enough(*calibrated.shape)
    found = shares
    for _ in range(15):
        found = shares.lerp(functional.normalize(calibrated * found, p=1).mean(0), say)
    return found


def within_bounds(shares: Tensor, folds: Folds, logits: Tensor) -> Tensor:
    """Half of a class scores above its median held-out row, so it is at most twice the part of the pool that does.

    This stops a class with far more labels from claiming the others' rows. `logits` are (rows, draws, classes).
    """
    scores, sizes = logits.log_softmax(2), folds.answers.bincount(minlength=len(shares))
    bounds, probe = torch.ones_like(shares), scores[len(folds.labels) :]
    for kind in (sizes >= TYPICAL_LABELS).nonzero()[:, 0]:
        rows, draws = folds.checked[folds.answers == kind], folds.unseen_in[folds.answers == kind]
        above = (probe[:, draws, kind] >= scores[rows, draws, kind]).float().mean(0)
        bound = 2 * above.median() + 1 / len(probe)
        error = (1 / sizes[kind] + 2 / (bound * len(probe))).sqrt()  # relative, from the checks and from the probe
        if shares[kind] > bound * (3.5 * error).exp():  # the bound is tight for a clean class, so allow for chance
            bounds[kind] = bound * (1 + error)
    kept = shares.minimum(bounds)
    takers = shares.sqrt() * (shares < bounds)
    return kept + (1 - kept.sum()).clamp(min=0) * takers / takers.sum() if takers.any() else shares


def offsets_for(logits: Tensor, shares: Tensor) -> Tensor:
    """What to add to (rows, ..., classes) logits for their probabilities to average `shares` (Sinkhorn's iteration)."""
    probabilities, factors = logits.softmax(-1), torch.ones_like(logits[0])
    for _ in range(12):
        totals = (probabilities * factors).sum(-1, keepdim=True).clamp(min=1e-20)
        factors = shares / (probabilities / totals).mean(0).clamp(min=1e-12)
    rows, classes = len(logits), len(shares)
    return factors.clamp(min=1e-20).log() * _enough(rows, classes)


def _enough(rows: int, classes: int) -> float:
    """From 0 to 1. A handful of rows need not fit the shares, and say little about them."""
    return rows**2 / (rows**2 + (4 * classes) ** 2)


def _roots(counts: Tensor) -> Tensor:
    return (counts / counts.sum() + 0.002 / len(counts)).sqrt()
