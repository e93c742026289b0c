"""Several guessers, weighed by held-out labels and fitted to the pool's class shares."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from halflit.committee.accuracy import Accuracy, are_typical, weighted_checks
from halflit.committee.folds import Folds
from halflit.committee.members import LABELLED_ONLY, Guesser
from halflit.committee.shares import TYPICAL_LABELS, estimate_shares, likeliest_shares, offsets_for, within_bounds
from halflit.committee.verdict import Verdict
from halflit.committee.weights import clean_cut_bonus, prior_weights, weigh
from halflit.ingredients.calibration import sharpness_for
from halflit.neighbours.space import Space
from halflit.neighbours.view import MAIN

PROBE_ROWS = 2000  # of the pool, on which the draws are compared
CONFIDENCE, SHARPNESS = 0.8, 1.2  # each guesser is scaled to this mean confidence, and their sum by this factor
FEWEST_CHECKS, TESTED_CHECKS = 4, 500  # more would find the probe itself untypical
LEAST_CHECKED = 0.5  # the share of the pool whose classes need a check, for an estimate


class _Panel(NamedTuple):
    logits: Tensor  # (guessers, rows, draws, classes), for the labelled rows and then the probe
    folds: Folds
    held_out: Tensor
    prior: Tensor
    weights: Tensor

    @classmethod
    def weighed(cls, probed: dict[str, Tensor], trust: dict[str, float], folds: Folds) -> Self:
        logits = torch.stack([probed[name] for name in trust])
        held_out = logits[:, folds.checked, folds.unseen_in]
        prior = prior_weights(torch.tensor(list(trust.values())), logits[:, len(folds.labels) :, 0])
        return cls(logits, folds, held_out, prior, weigh(prior, held_out, folds.answers))

    def shares(self, space: Space, linear: Tensor, pool: Tensor) -> Tensor:
        """Of the classes, from `linear`'s logits for all rows and the committee's for the pool."""
        folds, logits = self.folds, _sum(self.weights, self.logits)
        guessed = logits[len(folds.labels) :, 1:].argmax(2).flatten().bincount(minlength=pool.shape[1]) + 1
        checked = _sum(self.weights, self.held_out).argmax(1)[:: len(folds.checked) // TESTED_CHECKS + 1]
        if folds.per_class >= TYPICAL_LABELS and are_typical(guessed, checked, 0.999):
            return folds.counts / folds.counts.sum()  # many labels that were drawn at random
        shares = estimate_shares(space, folds, linear, pool)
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


def _smoothed(logits: Tensor, space: Space, folds: Folds, shares: Tensor, weight: float) -> Tensor:
    """Each row's guess hears its neighbours', as far as the guessers that rely on clusters have `weight`."""
    classes, first, settled, seeds = len(shares), len(folds.labels), logits, folds.seeds[:, 0].sign()
    for _ in range(3):
        beliefs = settled.softmax(1)
        beliefs[:first] = seeds.where(seeds.any(1, keepdim=True), beliefs[:first])
        around = (space.smooth(beliefs, 4) + 0.1 / classes).log()
        settled = _aligned((1 - 0.8 * weight**2) * logits + 1.6 * weight**3 * around, first, shares, even=False)
    return settled


def _aligned(logits: Tensor, first: int, shares: Tensor, *, even: bool) -> Tensor:
    """Fitted to the `shares` of the pool, which starts at row `first`."""
    return logits + (offsets_for(logits[first:], shares) - (shares.log() if even else 0))


def decide(
    rows: Tensor,
    guesses: Iterable[tuple[str, Tensor]],
    spaces: Mapping[str, Space],
    folds: Folds,
    members: Sequence[Guesser],
    *,
    even: bool = False,
) -> Verdict:
    """From the logits of `members` and of the labelled-only guessers, by name."""
    first, space = len(folds.labels), spaces[MAIN]
    whole, probed, probe = {}, {}, slice(first, first + PROBE_ROWS)
    for name, logits in guesses:
        sharpness = sharpness_for(logits[probe, 0], CONFIDENCE)
        whole[name], probed[name] = logits[:, 0] * sharpness, logits[: probe.stop] * sharpness
        if name == "linear":
            linear = logits[:, 0].clone()

    trust = {member.name: member.trust * clean_cut_bonus(spaces[member.view], whole[member.name]) for member in members}
    committee = _Panel.weighed(probed, trust, folds)
    weights = dict(zip(trust, committee.weights.tolist(), strict=True))
    combined = _sum(committee.weights, torch.stack([whole[name] for name in trust]))
    shares = committee.shares(space, linear, combined[first:])
    held_out, accuracy = committee.check(shares, align=True, even=even)
    control = _Panel.weighed(probed, {member.name: member.trust for member in LABELLED_ONLY}, folds)
    _, labelled_only = control.check(shares, align=False)

    if len(members) > 1:  # a method that is named for one guesser gives that guesser's answer
        weight = sum(weights[member.name] for member in members if member.relies_on == "clusters")
        combined = _smoothed(_aligned(combined, first, shares, even=False), space, folds, shares, weight)
    if accuracy:  # the less sure the guesses, the more the shares decide; by half, as the shares are unsure too
        combined *= sharpness_for(combined[probe], accuracy.estimate) ** 0.5
    combined = _aligned(combined, first, shares, even=even)
    if accuracy:
        combined *= sharpness_for(combined[probe], accuracy.estimate)
    return Verdict(rows, combined.softmax(1), weights, shares, folds.checked, held_out, accuracy, labelled_only)
