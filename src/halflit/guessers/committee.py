"""Several guessers, weighed by held-out labels and fitted to the pool's class shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from halflit.guessers.accuracy import Accuracy, weighted_checks
from halflit.guessers.folds import Folds
from halflit.guessers.forest import forest
from halflit.guessers.linear import denoised, linear, smoothed
from halflit.guessers.mixture import mixture
from halflit.guessers.propagation import poisson, spreading
from halflit.guessers.shares import estimate_shares, likeliest_shares, offsets_for, within_bounds
from halflit.guessers.space import Space
from halflit.guessers.weights import clean_cut_bonus, prior_weights, weigh
from halflit.ingredients.calibration import sharpness_for

GUESSERS: dict[str, Callable[[Space, Folds], Tensor]] = {
    guesser.__name__: guesser for guesser in (linear, forest, denoised, smoothed, poisson, spreading, mixture)
}
LABELLED_ONLY, CLUSTERED = ("linear", "forest"), ("smoothed", "poisson", "mixture")
TRUST = {"linear": 0.5, "forest": 4.0, "denoised": 2.0, "smoothed": 1.5, "poisson": 2.5, "mixture": 1.5}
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


class _Panel:
    """Guessers' logits, as (guessers, rows, draws, classes), for the labelled rows and then the probe."""

    def __init__(self, probed: dict[str, Tensor], trust: dict[str, float], folds: Folds) -> None:
        self.logits, self.folds = torch.stack([probed[name] for name in trust]), folds
        self.held_out = self.logits[:, folds.checked, folds.unseen_in]
        self.prior = prior_weights(torch.tensor(list(trust.values())), self.logits[:, len(folds.labels) :, 0])
        self.weights = weigh(self.prior, self.held_out, folds.answers)

    def shares(self, space: Space, line: Tensor, pool: Tensor) -> Tensor:
        """Of the classes, from the line's logits for all rows and the committee's for the pool."""
        folds, logits = self.folds, _sum(self.weights, self.logits)
        shares = estimate_shares(space, folds, line, pool)
        if len(folds.checked):
            right = _sum(self.weights, self.held_out).argmax(1) == folds.answers
            confidence = min(weighted_checks(right, folds.answers, shares)[0], 0.99)
            probe = pool[:PROBE_ROWS]
            shares = likeliest_shares(shares, folds, (probe * sharpness_for(probe, confidence)).softmax(1))
        return within_bounds(shares, folds, logits)

    def check(self, shares: Tensor, *, align: bool, even: bool = False) -> tuple[Tensor, Accuracy | None]:
        """Held-out probabilities and the accuracy that they suggest. No row has a say in the weights that judge it."""
        folds, first = self.folds, len(self.folds.labels)

        def combine(weights: Tensor, draw: int) -> Tensor:
            logits = _sum(weights, self.logits[:, :, draw])
            return _aligned(logits, first, shares, even=even) if align else logits

        final, held_out = combine(self.weights, 0)[first:].argmax(1), torch.zeros(len(folds.checked), len(shares))
        changed = 0.0
        parts = torch.where(folds.unseen_in > 0, folds.unseen_in, -(torch.arange(len(held_out)) % 2))
        for part in parts.unique().tolist():  # validation rows make two parts
            inside = parts == part
            logits = combine(weigh(self.prior, self.held_out[:, ~inside], folds.answers[~inside]), max(part, 0))
            held_out[inside] = logits[folds.checked[inside]]
            changed += float((logits[first:].argmax(1) != final).float().mean() * inside.float().mean())
        if len(held_out) < FEWEST_CHECKS or shares[folds.answers.unique()].sum() < LEAST_CHECKED:
            return held_out.softmax(1), None
        rate, worth = weighted_checks(held_out.argmax(1) == folds.answers, folds.answers, shares)
        accuracy = Accuracy.from_folds(rate, worth, changed)
        return (held_out * sharpness_for(held_out, accuracy.estimate)).softmax(1), accuracy


def _sum(weights: Tensor, logits: Tensor) -> Tensor:
    return torch.tensordot(weights * SHARPNESS, logits, 1)


def guess(members: Sequence[str], space: Space, folds: Folds) -> Iterator[tuple[str, Tensor]]:
    """The logits of the labelled-only guessers and `members`. One at a time, as they take much memory."""
    line = None
    for name in dict.fromkeys([*LABELLED_ONLY, *members]):
        logits = mixture(space, folds, line) if name == "mixture" else GUESSERS[name](space, folds)
        line = logits if name == "denoised" else line
        yield name, logits


def _settled(logits: Tensor, space: Space, folds: Folds, shares: Tensor, faith: float) -> Tensor:
    """Each row's guess hears its neighbours', as far as the held-out labels gave `faith` (0 to 1) to the graph."""
    classes, first, settled, seeds = len(shares), len(folds.labels), logits, folds.seeds[:, 0].sign()
    for _ in range(3):
        beliefs = settled.softmax(1)
        beliefs[:first] = seeds.where(seeds.any(1, keepdim=True), beliefs[:first])
        around = (space.smooth(beliefs, 4) + 0.1 / classes).log()
        settled = _aligned((1 - 0.8 * faith**2) * logits + 1.6 * faith**3 * around, first, shares, even=False)
    return settled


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
    space, folds = Space(rows), Folds.draw(labels, classes, is_validation)
    return decide(guess(members, space, folds), space, folds, members, even=even)


def decide(
    guesses: Iterable[tuple[str, Tensor]], space: Space, folds: Folds, members: Sequence[str], *, even: bool = False
) -> Verdict:
    """From what `guess` gives for `members`, or for more."""
    first = len(folds.labels)
    whole, probed, probe = {}, {}, slice(first, first + PROBE_ROWS)
    for name, logits in guesses:
        sharpness = sharpness_for(logits[probe, 0], CONFIDENCE)
        whole[name], probed[name] = logits[:, 0] * sharpness, logits[: probe.stop] * sharpness
        if name == "linear":
            line = logits[:, 0].clone()

    trust = {name: TRUST.get(name, 1) * clean_cut_bonus(space, whole[name]) for name in members}
    committee = _Panel(probed, trust, folds)
    weights = dict(zip(members, committee.weights.tolist(), strict=True))
    combined = _sum(committee.weights, torch.stack([whole[name] for name in members]))
    shares = committee.shares(space, line, combined[first:])
    held_out, accuracy = committee.check(shares, align=True, even=even)
    _, labelled_only = _Panel(probed, {name: TRUST[name] for name in LABELLED_ONLY}, folds).check(shares, align=False)

    if len(members) > 1:  # a method that is named for one guesser gives that guesser's answer
        faith = sum(weights.get(name, 0) for name in CLUSTERED)
        combined = _settled(_aligned(combined, first, shares, even=False), space, folds, shares, faith)
    if accuracy:  # the less sure the guesses, the more the shares decide; by half, as the shares are unsure too
        combined *= sharpness_for(combined[probe], accuracy.estimate) ** 0.5
    combined = _aligned(combined, first, shares, even=even)
    if accuracy:
        combined *= sharpness_for(combined[probe], accuracy.estimate)
    return Verdict(combined.softmax(1), weights, shares, folds.checked, held_out, accuracy, labelled_only)
