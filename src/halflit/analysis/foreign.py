"""The unlabelled rows that look like none of the classes."""

from typing import NamedTuple

import numpy as np

from halflit.selectors.discriminant import resemblance
from halflit.support.randomness import derive_seed, seeded
from halflit.training import Trainer


class Foreign(NamedTuple):
    rows: np.ndarray  # every readable unlabelled row of X, most suspect first
    scores: np.ndarray  # for each of those: 1 less its nearness to the labelled rows
    flagged: int  # how many of the first look foreign; 0 unless the evidence is clear


def find_foreign(trainer: Trainer, readable: np.ndarray) -> Foreign:
    if not len(trainer.unlabelled):
        return Foreign(np.zeros(0, int), np.zeros(0), 0)
    with seeded(derive_seed(trainer.seed, "foreign"), trainer.device):
        nearness = resemblance(trainer.survey(among=trainer.unlabelled))  # also the rows that were screened out
        scores = nearness.scores(trainer.unlabelled)
        share = nearness.native_share(scores)
    ranked, order = scores.sort(stable=True)
    rows = readable[trainer.unlabelled[order].cpu().numpy()]
    return Foreign(rows, 1 - ranked.cpu().double().numpy(), round((1 - share) * len(rows)))
