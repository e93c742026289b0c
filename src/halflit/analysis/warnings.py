"""Faults that show in a finished run."""

from collections.abc import Sequence

import numpy as np

from halflit.errors import first_few
from halflit.methods import SemiSupervised
from halflit.training import Progress, Trainer

FEWEST_TIMED_STEPS = 100


def diagnose(
    trainer: Trainer, history: Sequence[Progress], classes: np.ndarray, predicted: np.ndarray
) -> dict[str, str]:
    """A message for each. `predicted` has a class number for each row that is not for validation."""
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
