"""The rows that guessers study: their main directions, and a graph of their nearest neighbours."""

import warnings
from functools import cached_property

import torch
from torch import Tensor

DIRECTIONS = 192
NEIGHBOURS, CANDIDATES = 20, 30
CHUNK = 512


class Space:
    """On the CPU, in float32. The labelled rows come first."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        centred = rows - rows.mean(0)
        if centred.shape[1] > 4 * DIRECTIONS:
            axes = torch.svd_lowrank(centred, min(DIRECTIONS + 16, len(rows)), niter=3)[2][:, :DIRECTIONS]
        else:
            axes = torch.linalg.eigh(centred.T @ centred)[1][:, -DIRECTIONS:]
        points = centred @ axes
        self.points = points / points.square().sum(1).mean().sqrt().clamp(min=1e-12)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def degrees(self) -> Tensor:
        return self._graph[1]

    def walk(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' values."""
        return (self._graph[0] @ values.flatten(1)).view_as(values)

    def smooth(self, values: Tensor, times: int) -> Tensor:
        for _ in range(times):
            values = values.lerp(self.walk(values), 0.5)
        return values

    @cached_property
    def _graph(self) -> tuple[Tensor, Tensor]:
        from scipy import sparse

        distances, neighbours = self._nearest()
        weights = (-4 * distances / distances.amax(1, keepdim=True).clamp(min=1e-12)).exp()
        weights *= (_in_common(neighbours) + 1) / NEIGHBOURS  # an edge between two clusters has few
        starts = torch.arange(len(self) + 1) * neighbours.shape[1]
        edges = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (len(self), len(self)))
        edges = 0.35 * (edges + edges.T) + 0.3 * edges.minimum(edges.T)  # an edge that both ends chose counts more
        degrees = edges.sum(1)
        steps = (sparse.diags_array(1 / degrees) @ edges).tocsr().sorted_indices()
        parts = torch.tensor(steps.indptr).int(), torch.tensor(steps.indices).int(), torch.tensor(steps.data).float()
        with warnings.catch_warnings(action="ignore"):  # that CSR tensors are in beta
            return torch.sparse_csr_tensor(*parts, steps.shape), torch.tensor(degrees).float()

    def _nearest(self) -> tuple[Tensor, Tensor]:
        """Squared distances and row numbers. A row that is near to everything is marked down, or it would be a hub."""
        points, count = self.points, min(CANDIDATES, len(self) // 4 + 1, len(self) - 1)
        lengths, found = points.square().sum(1), []
        for start in range(0, len(self), CHUNK):
            closeness = torch.addmm(-lengths / 2, points[start : start + CHUNK], points.T)
            closeness.diagonal(start).fill_(-torch.inf)
            found.append(closeness.topk(count))
        closeness, neighbours = map(torch.cat, zip(*found, strict=True))
        distances = (lengths[:, None] - 2 * closeness).clamp(min=0)
        kept = (distances - distances[:, :10].mean(1)[neighbours] / 2).argsort(dim=1, stable=True)[:, :NEIGHBOURS]
        return distances.gather(1, kept), neighbours.gather(1, kept)


def _in_common(neighbours: Tensor) -> Tensor:
    """For each edge, how many neighbours its ends share."""
    counts = []
    for own in neighbours.split(CHUNK):
        is_own = torch.zeros(len(own), len(neighbours), dtype=torch.bool).scatter_(1, own, True)
        counts.append(is_own.gather(1, neighbours[own].flatten(1)).view(*own.shape, -1).sum(2))
    return torch.cat(counts)
