"""Labels that are kept out of training for most of a run, so that they can judge it."""

import math
from typing import Any

import torch
from torch import Tensor

from halflit.ingredients.ordering import rank_within

FEWEST, MOST = 30, 300  # rows; fewer say little, and more would be missed in training
CHECKS = 9  # a tenth of the run apart. The rows are trained on after the last.
CLEARLY = 2.5  # standard errors, by which a check must fall short of the best one
RETREAT = 0.25  # the factor on the pool's weight each time that one does


def choose_held_out(labelled: Tensor, labels: Tensor, share: float) -> Tensor:
    """`share` of each class, rounded at random, but never its last label. None at all if that would be too few."""
    rows = labelled[torch.randperm(len(labelled)).to(labelled.device)]
    classes, share = labels[rows], min(share, MOST / len(rows))
    counts = classes.bincount()
    quotas = (share * counts + torch.rand(len(counts)).to(counts.device)).floor().minimum(counts - 1)
    rows = rows[rank_within(classes) < quotas[classes]]
    return rows if len(rows) >= FEWEST else rows[:0]


class HeldOut:
    def __init__(self, rows: Tensor, answers: Tensor) -> None:
        self.rows, self.answers = rows, answers.cpu()
        self.logits: Tensor | None = None  # at the latest check
        self.trust = 1.0  # a factor on the unlabelled loss
        self._checks, self._best = 0, torch.zeros_like(self.answers, dtype=torch.bool)

    @property
    def unseen(self) -> Tensor:
        """The rows that training may not see yet."""
        return self.rows if self._checks < CHECKS else self.rows[:0]

    def is_due(self, progress: float) -> bool:
        return progress * (CHECKS + 1) >= self._checks + 1

    def check(self, logits: Tensor, progress: float) -> None:
        """A model that learns gets no worse, so a sign test against the best check so far shows the pool's harm."""
        right = logits.argmax(1) == self.answers
        lost, won = int((self._best & ~right).sum()), int((right & ~self._best).sum())
        if lost - won > CLEARLY * math.sqrt(lost + won):
            self.trust *= RETREAT
        self.logits, self._best = logits, right if won >= lost else self._best
        self._checks = int(progress * (CHECKS + 1))

    def state_dict(self) -> dict[str, Any]:
        return {"logits": self.logits, "trust": self.trust, "checks": self._checks, "best": self._best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.logits, self.trust, self._checks, self._best = (state[key] for key in self.state_dict())
