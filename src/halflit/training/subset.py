"""The unlabelled rows that a run trains on, and how they were chosen."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from halflit.support.randomness import derive_seed
from halflit.training.sampling import Batches


@dataclass(frozen=True)
class Round:
    """One selection."""

    step: int
    rows: Tensor
    drawn: Tensor  # the same, with repeats
    seconds: float


class Subset:
    """Starts as all the `candidates`, among a pool of `pool_rows`."""

    def __init__(self, candidates: Tensor, pool_rows: int, batch_size: int, seed: int) -> None:
        self.candidates = candidates  # what a selector may choose from; screening and a committee narrow them
        self.weights = torch.ones(pool_rows, device=candidates.device)  # a factor on each row's loss
        self.rounds: list[Round] = []
        self.round_starts: list[int] = []  # as planned; a time limit moves them
        self._batch_size, self._seed, self._rounds_begun = batch_size, seed, 0
        self.replace(candidates, step=0)

    def replace(self, rows: Tensor, step: int) -> None:
        """Draw from `rows` from this step on."""
        self.rows, self._start = rows, step
        self._batches = Batches(rows, self._batch_size, derive_seed(self._seed, "unlabelled", step))

    def batch(self, step: int) -> Tensor:
        return self._batches[step - self._start]

    def begin_round(self, step: int, steps: int) -> int | None:
        """If a round is due at this step, the step at which it will end."""
        begun = bisect_right(self.round_starts, step)
        if begun <= self._rounds_begun:
            return None
        self._rounds_begun = begun
        return [*self.round_starts, steps][begun]

    def seconds_of_rounds_left(self) -> float:
        return self.rounds[-1].seconds * max(len(self.round_starts) - self._rounds_begun, 0) if self.rounds else 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "rounds": [vars(done) for done in self.rounds],
            "rounds_begun": self._rounds_begun,
            "candidates": self.candidates,
            "subset": self.rows,
            "subset_start": self._start,
            "row_weights": self.weights,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rounds, self._rounds_begun = [Round(**done) for done in state["rounds"]], state["rounds_begun"]
        self.candidates = state["candidates"].to(self.weights.device)
        self.weights.copy_(state["row_weights"])
        self.replace(state["subset"].to(self.weights.device), state["subset_start"])
