"""How good a trained model is, as far as the labels at hand can tell."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from halflit.committee import MEMBERS, Accuracy, Verdict
from halflit.committee.accuracy import shares_behind, weighted_checks
from halflit.committee.panel import FEWEST_CHECKS, LEAST_CHECKED
from halflit.ingredients.calibration import sharpness_for
from halflit.networks.head import find_head
from halflit.selectors.selector import sample
from halflit.support.randomness import derive_seed, seeded
from halflit.training import Trainer
from halflit.training.held_out import FEWEST as FEWEST_HELD_OUT
from halflit.training.inference import predict_logits

SAMPLE = 4000  # rows of the pool
FEWEST_TO_CALIBRATE = 20  # the mean confidence of fewer rows says little about that of new ones
FALLBACK = 0.25  # the weight of the guessers that trust clusters, below which a run says so; it starts at a half


class Assessment(NamedTuple):
    accuracy: Accuracy | None  # on the pool, with a 90% interval
    labelled_only: Accuracy | None  # the same, without the unlabelled rows
    basis: str  # what those rest on, or why there are none
    checked: np.ndarray  # the labelled rows that were predicted without their own label
    held_out: np.ndarray  # (checked rows, classes): those predictions
    guessers: dict[str, float]  # the weight of each
    shares: np.ndarray | None  # of the classes in the pool, as estimated

    @property
    def fell_back(self) -> bool:
        is_checked = self.accuracy is not None and "linear" in self.guessers
        weights = (self.guessers.get(member.name, 0) for member in MEMBERS if member.relies_on == "clusters")
        return is_checked and sum(weights) < FALLBACK


@torch.no_grad()
def assess(trainer: Trainer, verdict: Verdict | None, readable: np.ndarray) -> tuple[Assessment, nn.Module]:
    """Also gives the network to ship, whose confidences average the estimate if there is one.

    Give a `verdict` only for a network that is about as good as the guesses that it was taught.
    """
    found = Assessment(None, None, "", np.zeros(0, int), np.zeros((0, trainer.classes)), {}, None)
    if not verdict and len(trainer.validation) < FEWEST_CHECKS and trainer.held_out.logits is None:
        advice = f"Give {FEWEST_CHECKS} or more --validation rows to get one"
        if share := trainer.schedule.hold_out:
            advice += f", or about {round(FEWEST_HELD_OUT / share):,} labels, so that some can be held out"
        return found._replace(basis=f"it would take training several times over. {advice}"), trainer.model
    with seeded(derive_seed(trainer.seed, "assessment"), trainer.device):
        is_small = len(trainer.candidates) < FEWEST_TO_CALIBRATE
        rows = sample(torch.cat([trainer.candidates, trainer.labelled]) if is_small else trainer.candidates, SAMPLE)
    network, logits = trainer.model, predict_logits(trainer.model, trainer.pool, rows)
    if verdict and trainer.held_out.logits is None:
        found = _from_verdict(trainer, verdict, rows.cpu(), logits)
    else:  # with labels enough to hold some out, the network is judged, since it may be better than its guesses
        found = _from_unseen(trainer, found._replace(guessers=verdict.weights if verdict else {}), logits)
    if found.accuracy and len(logits) >= FEWEST_TO_CALIBRATE:
        network, factor = deepcopy(network), sharpness_for(logits, found.accuracy.estimate)
        for weights in find_head(network, trainer.pool.fetch(rows[:1])).parameters():
            weights.mul_(factor)
    return found._replace(checked=readable[found.checked]), network


def _from_verdict(trainer: Trainer, verdict: Verdict, rows: torch.Tensor, logits: torch.Tensor) -> Assessment:
    # The network differs a little from its guesses, and the guesses say what that costs.
    studied, places = verdict.rows.sort()
    is_studied = torch.isin(rows, studied)
    guesses, logits = verdict.probabilities[places[torch.searchsorted(studied, rows[is_studied])]], logits[is_studied]
    cost = float((guesses.amax(1) - guesses.gather(1, logits.argmax(1, keepdim=True))[:, 0]).mean())
    checked = verdict.rows[verdict.checked]
    own = ~torch.isin(checked, trainer.validation.cpu())
    basis = f"{len(checked):,} labels, each predicted without itself" + _unchecked(trainer, checked)
    return Assessment(
        verdict.accuracy and verdict.accuracy.shifted(-cost),
        verdict.labelled_only,
        basis if verdict.accuracy else "too few classes have a second label to check a guess against",
        checked[own].numpy(),
        verdict.held_out[own].numpy(),
        verdict.weights,
        verdict.shares.numpy(),
    )


def _unchecked(trainer: Trainer, checked: torch.Tensor) -> str:
    missing = trainer.classes - len(trainer.labels[checked].unique())
    return (
        f". That leaves {missing} of the {trainer.classes} classes unchecked, so it may be too high" if missing else ""
    )


def _from_unseen(trainer: Trainer, found: Assessment, pool_logits: torch.Tensor) -> Assessment:
    """From the validation rows, and the held-out labels as they were guessed before they were trained on."""
    rows, held_out = trainer.validation, trainer.held_out
    logits = predict_logits(trainer.model, trainer.pool, rows) if len(rows) else pool_logits[:0]
    sources = [f"{len(rows):,} validation rows"] if len(rows) else []
    if held_out.logits is not None:
        rows, logits = torch.cat([rows, held_out.rows]), torch.cat([logits, held_out.logits])
        sources.append(f"{len(held_out.rows):,} labels that were held out until near the end")
        found = found._replace(checked=held_out.rows.cpu().numpy(), held_out=held_out.logits.softmax(1).numpy())
    accuracy = _accuracy(trainer, logits.argmax(1), trainer.labels[rows].cpu(), pool_logits)
    basis = " and ".join(sources)
    basis = basis + _unchecked(trainer, rows) if accuracy else f"the {basis} lack most of the pool's classes"
    return found._replace(accuracy=accuracy, basis=basis)


def _accuracy(
    trainer: Trainer, guesses: torch.Tensor, answers: torch.Tensor, pool_logits: torch.Tensor
) -> Accuracy | None:
    right = guesses == answers
    shares = shares_behind(pool_logits.argmax(1).bincount(minlength=trainer.classes) + 1, guesses, answers)
    if shares[answers.unique()].sum() < LEAST_CHECKED * shares.sum():
        return None
    rate, worth = weighted_checks(right, answers, shares / shares.sum())
    return Accuracy.from_counts(rate * worth, (1 - rate) * worth)
