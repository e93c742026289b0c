"""Augmentation that follows the shape of the data: a row moves toward one of its nearest neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.settings import Count, Settings, Share

ANCHORS = 10_000  # neighbours are sought among this many rows, so that the search is linear in the pool
CHUNK = 1024


def nearest_neighbours(rows: Tensor, count: int) -> Tensor:
    """(rows, count) row numbers, nearest first by Euclidean distance. A row is not its own neighbour."""
    anchors = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:ANCHORS].to(rows.device)
    points = rows[anchors]
    offsets, count = points.square().sum(1) / -2, min(count, len(anchors) - 1)
    found = []
    for ids in torch.arange(len(rows), device=rows.device).split(CHUNK):
        with torch.autocast(rows.device.type, enabled=False):  # bf16 cannot tell near rows apart
            nearest = anchors[torch.addmm(offsets, rows[ids], points.T).topk(count + 1).indices]
        others_first = (nearest == ids[:, None]).argsort(dim=1, stable=True)
        found.append(nearest.gather(1, others_first[:, :count]))
    return torch.cat(found)


@dataclass(frozen=True, kw_only=True)
class TowardNeighbours(Settings):
    neighbours: Count = 10
    pull: Share = 1.0  # the furthest that a row moves, as a share of the way; 0 turns this off

    def __call__(self, rows: Tensor, neighbour_ids: Tensor, pool: Tensor) -> Tensor:
        """Move each of `rows` toward a row of `pool` drawn from its line of `neighbour_ids`."""
        drawn = torch.randint(neighbour_ids.shape[1], (len(rows), 1), device=rows.device)
        return rows.lerp(pool[neighbour_ids.gather(1, drawn)[:, 0]], self.pull * torch.rand_like(rows[:, :1]))
