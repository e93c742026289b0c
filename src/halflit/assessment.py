"""How good a trained model is, as far as the labels at hand can tell, and what looks wrong with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from halflit.errors import first_few
from halflit.guessers import Accuracy, Verdict
from halflit.guessers.accuracy import shares_behind, weighted_checks
from halflit.guessers.committee import CLUSTERED, FEWEST_CHECKS, LEAST_CHECKED
from halflit.ingredients.calibration import sharpness_for
from halflit.methods import SemiSupervised
from halflit.methods.guided import Guesses
from halflit.networks.head import find_head
from halflit.selectors.selector import sample
from halflit.training import Progress, Trainer
from halflit.training.held_out import FEWEST as FEWEST_HELD_OUT
from halflit.training.inference import predict_logits

SAMPLE = 4000  # rows of the pool
FEWEST_TO_CALIBRATE = 20  # the mean confidence of fewer rows says little about that of new ones
FEWEST_TIMED_STEPS = 100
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
        return is_checked and sum(self.guessers[name] for name in CLUSTERED) < FALLBACK


def assess(trainer: Trainer, *, on_vectors: bool) -> Assessment:
    """`measure` the trainer's model, and `calibrate` it where that gives an estimate."""
    found, logits = measure(trainer, on_vectors=on_vectors)
    if found.accuracy and len(logits) >= FEWEST_TO_CALIBRATE:
        calibrate(trainer, logits, found.accuracy.estimate)
    return found


def measure(trainer: Trainer, *, on_vectors: bool) -> tuple[Assessment, torch.Tensor]:
    """Also gives the logits of a sample of the pool, if it needed them. Rows are ids in the trainer's pool."""
    rows = sample(trainer.candidates, SAMPLE)
    verdict = trainer.memory.verdict if isinstance(trainer.memory, Guesses) else None
    found = Assessment(None, None, "", np.zeros(0, int), np.zeros((0, trainer.classes)), {}, None)
    logits = torch.zeros(0, trainer.classes)
    if verdict and on_vectors:  # another network could be much better or worse than the guesses that it was taught
        logits = predict_logits(trainer.model, trainer.pool, rows)
        found = _from_verdict(trainer, verdict, rows, logits)
    elif len(trainer.validation) >= FEWEST_CHECKS or trainer.held_out.logits is not None:
        logits = predict_logits(trainer.model, trainer.pool, rows if len(rows) else sample(trainer.labelled, SAMPLE))
        found = _from_unseen(trainer, found, logits)
    else:
        advice = f"Give {FEWEST_CHECKS} or more --validation rows to get one"
        if share := trainer.schedule.hold_out:
            advice += f", or about {round(FEWEST_HELD_OUT / share):,} labels, so that some can be held out"
        found = found._replace(basis=f"it would take training several times over. {advice}")
    return found, logits


def calibrate(trainer: Trainer, logits: torch.Tensor, accuracy: float) -> None:
    """Scale the model's last layer, so that the confidences of these `logits` would average `accuracy`."""
    factor = sharpness_for(logits, accuracy)
    for weights in find_head(trainer.model, trainer.pool.fetch(trainer.labelled[:1])).parameters():
        weights.mul_(factor)


def diagnose(
    trainer: Trainer, history: Sequence[Progress], classes: np.ndarray, predicted: np.ndarray
) -> dict[str, str]:
    """A message for each fault that shows. `predicted` has a class number for each row that is not for validation."""
    found, counts = {}, np.bincount(predicted[trainer.unlabelled.cpu().numpy()], minlength=len(classes))
    if isinstance(trainer.method, SemiSupervised) and history and max(float(done.used) for done in history) < 0.02:
        found["unused_pool"] = (
            "The unlabelled rows went unused: almost none added to the loss. Lower the threshold or raise the weight, "
            "or take more steps."
        )
    if isinstance(trainer.method, SemiSupervised) and trainer.held_out.trust < 1:
        found["harmful_pool"] = (
            "The held-out labels were guessed worse as training went on, so the run leant on the labels: the pool's "
            f"weight fell to {trainer.held_out.trust:.2g} of its setting. Compare with --method supervised."
        )
    if trainer.schedule.minutes and trainer.step < FEWEST_TIMED_STEPS:
        found["out_of_time"] = (
            f"The time ran out after step {trainer.step}, so the model may be barely trained. Give it more minutes."
        )
    if counts.sum() < max(3 * len(classes), 20):
        return found
    labelled, largest = trainer.labelled.cpu().numpy(), counts.argmax()
    others = labelled[trainer.labels.cpu().numpy()[labelled] != largest]
    if counts.max() >= (0.9 if (predicted[others] == largest).mean() > 0.5 else 1) * counts.sum():
        found["collapse"] = (
            f"Training collapsed: {counts.max() / counts.sum():.0%} of the pool was given the class "
            f"{str(classes[largest])!r}. Take more steps, lower the weight, or compare with --method supervised."
        )
    elif not counts.all():
        names = first_few(repr(str(name)) for name in classes[counts == 0])
        found["vanished"] = f"No unlabelled row was given the class {names}. If the pool has some, label more of them."
    return found


def _from_verdict(trainer: Trainer, verdict: Verdict, rows: torch.Tensor, logits: torch.Tensor) -> Assessment:
    # The network differs a little from its guesses, and the guesses say what that costs.
    guesses = verdict.probabilities[trainer.memory.places[rows].cpu()]
    cost = float((guesses.amax(1) - guesses.gather(1, logits.argmax(1, keepdim=True))[:, 0]).mean())
    checked = trainer.memory.rows.cpu()[verdict.checked]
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
