"""Augmentation that follows the shape of the data: a row moves toward one of its nearest neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.rows import Rows
from halflit.settings import Count, Settings, Share

ANCHORS = 10_000  # neighbours are sought among this many rows, so that the search is linear in the pool
CHUNK = 1024


def nearest_neighbours(rows: Rows, count: int, device: torch.device | None = None) -> Tensor:
    """(rows, count) row numbers, nearest first by Euclidean distance. A row is not its own neighbour."""
    anchors = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:ANCHORS]
    points = rows[anchors].to(device)
    anchors = anchors.to(points.device)
    offsets, count = points.square().sum(1) / -2, min(count, len(anchors) - 1)
    found = anchors.new_empty(len(rows), count)
    for ids in torch.arange(len(rows), device=points.device).split(CHUNK):
        with torch.autocast(points.device.type, enabled=False):  # bf16 cannot tell near rows apart
            nearest = anchors[torch.addmm(offsets, rows[ids].to(points), points.T).topk(count + 1).indices]
        others_first = (nearest == ids[:, None]).argsort(dim=1, stable=True)
        found[ids] = nearest.gather(1, others_first[:, :count])
    return found


@dataclass(frozen=True, kw_only=True)
class TowardNeighbours(Settings):
    neighbours: Count = 10
    pull: Share = 1.0  # the furthest that a row moves, as a share of the way; 0 turns this off

    def __call__(self, rows: Tensor, neighbour_ids: Tensor, pool: Rows) -> Tensor:
        """Move each of `rows` toward a row of `pool` drawn from its line of `neighbour_ids`."""
        drawn = torch.randint(neighbour_ids.shape[1], (len(rows), 1), device=rows.device)
        targets = pool[neighbour_ids.gather(1, drawn)[:, 0]].to(rows.device)
        return rows.lerp(targets, self.pull * torch.rand_like(rows[:, :1]))
