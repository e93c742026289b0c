"""Augmentation that follows the shape of the data: a row moves toward one of its nearest neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.support.rows import Rows
from halflit.support.settings import Count, Settings, Share


@dataclass(frozen=True, kw_only=True)
class TowardNeighbours(Settings):
    neighbours: Count = 10
    pull: Share = 1.0  # the furthest that a row moves, as a share of the way; 0 turns this off

    def __call__(self, rows: Tensor, neighbour_ids: Tensor, pool: Rows) -> Tensor:
        """Move each of `rows` toward a row of `pool` drawn from its line of `neighbour_ids`."""
        drawn = torch.randint(neighbour_ids.shape[1], (len(rows), 1), device=rows.device)
        targets = pool[neighbour_ids.gather(1, drawn)[:, 0]].to(rows.device)
        return rows.lerp(targets, self.pull * torch.rand_like(rows[:, :1]))
