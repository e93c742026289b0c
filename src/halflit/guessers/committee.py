"""Several guessers, weighed by held-out labels and fitted to the pool's class shares."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from halflit.guessers.accuracy import Accuracy, weighted_checks
from halflit.guessers.folds import Folds
from halflit.guessers.forest import forest
from halflit.guessers.linear import denoised, linear, smoothed
from halflit.guessers.mixture import mixture
from halflit.guessers.propagation import poisson, spreading
from halflit.guessers.shares import estimate_shares, offsets_for
from halflit.guessers.space import Space
from halflit.guessers.weights import clean_cut_bonus, prior_weights, weigh
from halflit.ingredients.calibration import sharpness_for

GUESSERS = {guesser.__name__: guesser for guesser in (linear, forest, denoised, smoothed, poisson, spreading, mixture)}
LABELLED_ONLY, CLUSTERED = ("linear", "forest"), ("smoothed", "poisson", "mixture")
TRUST = {"linear": 0.5, "forest": 4.0, "denoised": 1.0, "smoothed": 1.5, "poisson": 2.5, "mixture": 1.5}
PROBE_ROWS = 2000  # of the pool, on which the draws are compared
CONFIDENCE, SHARPNESS = 0.8, 1.2  # each guesser is scaled to this mean confidence, and their sum by this factor
FEWEST_CHECKS = 4
LEAST_CHECKED = 0.5  # the share of the pool whose classes need a check, for an estimate


class Verdict(NamedTuple):
    probabilities: Tensor  # (rows, classes), calibrated where there is an `accuracy`
    weights: dict[str, float]
    shares: Tensor
    checked: Tensor  # the labelled rows that were held out
    held_out: Tensor  # (checked rows, classes): their probabilities, from guesses and weights that never saw them
    accuracy: Accuracy | None  # on the pool
    labelled_only: Accuracy | None


class _Panel(NamedTuple):
    """Guessers' logits, as (guessers, rows, draws, classes), for the labelled rows and then the probe."""

    logits: Tensor
    trust: Tensor
    folds: Folds

    def weights(self, among: Tensor | slice = slice(None)) -> Tensor:
        """From these of the checked rows."""
        held_out = self.logits[:, self.folds.checked, self.folds.unseen_in]
        prior = prior_weights(self.trust, self.logits[:, len(self.folds.labels) :, 0])
        return weigh(prior, held_out[:, among], self.folds.answers[among])

    def check(self, shares: Tensor, *, align: bool, even: bool = False) -> tuple[Tensor, Accuracy | None]:
        """Held-out probabilities and the accuracy that they suggest. No row has a say in the weights that judge it."""
        folds, first = self.folds, len(self.folds.labels)

        def combine(weights: Tensor, draw: int) -> Tensor:
            logits = torch.einsum("g,grc->rc", weights * SHARPNESS, self.logits[:, :, draw])
            return _aligned(logits, first, shares, even=even) if align else logits

        final, held_out = combine(self.weights(), 0)[first:].argmax(1), torch.zeros(len(folds.checked), len(shares))
        changed = 0.0
        parts = torch.where(folds.unseen_in > 0, folds.unseen_in, -(torch.arange(len(held_out)) % 2))
        for part in parts.unique().tolist():  # validation rows make two parts
            inside = parts == part
            logits = combine(self.weights(~inside), max(part, 0))
            held_out[inside] = logits[folds.checked[inside]]
            changed += float((logits[first:].argmax(1) != final).float().mean() * inside.float().mean())
        if len(held_out) < FEWEST_CHECKS or shares[folds.answers.unique()].sum() < LEAST_CHECKED:
            return held_out.softmax(1), None
        rate, worth = weighted_checks(held_out.argmax(1) == folds.answers, folds.answers, shares)
        accuracy = Accuracy.from_folds(rate, worth, changed)
        return (held_out * sharpness_for(held_out, accuracy.estimate)).softmax(1), accuracy


def _aligned(logits: Tensor, first: int, shares: Tensor, *, even: bool) -> Tensor:
    """Fitted to the `shares` of the pool, which starts at row `first`."""
    return logits + (offsets_for(logits[first:], shares) - (shares.log() if even else 0))


@torch.no_grad()
def consult(
    rows: Tensor, labels: Tensor, classes: int, is_validation: Tensor, members: Sequence[str], *, even: bool = False
) -> Verdict:
    """`rows` are vectors: first those that have `labels`, then the pool in random order.

    With `even`, every class counts as equally likely, which suits balanced accuracy.
    """
    space, folds, first = Space(rows), Folds.draw(labels, classes, is_validation), len(labels)
    names, whole, probed = list(dict.fromkeys([*LABELLED_ONLY, *members])), {}, {}
    for name in names:
        logits = GUESSERS[name](space, folds)
        sharpness = sharpness_for(logits[first : first + PROBE_ROWS, 0], CONFIDENCE)
        whole[name], probed[name] = logits[:, 0] * sharpness, logits[: first + PROBE_ROWS] * sharpness
        if name == "linear":
            line = logits[:, 0].clone()

    def panel(trust: dict[str, float]) -> _Panel:
        return _Panel(torch.stack([probed[name] for name in trust]), torch.tensor(list(trust.values())), folds)

    committee = panel({name: TRUST.get(name, 1) * clean_cut_bonus(space, whole[name]) for name in members})
    weights = committee.weights()
    combined = torch.einsum("g,grc->rc", weights * SHARPNESS, torch.stack([whole[name] for name in members]))
    shares = estimate_shares(space, folds, line, combined[first:])
    combined = _aligned(combined, first, shares, even=even)

    held_out, accuracy = committee.check(shares, align=True, even=even)
    _, labelled_only = panel({name: TRUST[name] for name in LABELLED_ONLY}).check(shares, align=False)
    if accuracy:
        combined *= sharpness_for(combined[first : first + PROBE_ROWS], accuracy.estimate)
    named = dict(zip(members, weights.tolist(), strict=True))
    return Verdict(combined.softmax(1), named, shares, folds.checked, held_out, accuracy, labelled_only)
