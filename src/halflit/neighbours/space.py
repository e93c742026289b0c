"""The rows that guessers study: their main directions, and a graph of their nearest neighbours."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import torch
from scipy import sparse
from torch import Tensor

from halflit.neighbours.search import CHUNK, nearest
from halflit.support.randomness import seeded

DIRECTIONS = 192
NEIGHBOURS, CANDIDATES = 20, 30


@dataclass(frozen=True)
class Space:
    """On the CPU, in float32. The labelled rows come first."""

    rows: Tensor
    points: Tensor  # the rows along their main directions
    edges: sparse.csr_array

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def degrees(self) -> Tensor:
        return torch.tensor(self.edges.sum(1)).float()

    def walk(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' values."""
        return (self._transitions @ values.flatten(1)).view_as(values)

    def smooth(self, values: Tensor, times: int) -> Tensor:
        for _ in range(times):
            values = values.lerp(self.walk(values), 0.5)
        return values

    @cached_property
    def _transitions(self) -> Tensor:
        steps = (sparse.diags_array(1 / self.degrees.numpy()) @ self.edges).tocsr().sorted_indices()
        parts = torch.tensor(steps.indptr).int(), torch.tensor(steps.indices).int(), torch.tensor(steps.data).float()
        with warnings.catch_warnings(action="ignore"):  # that CSR tensors are in beta
            return torch.sparse_csr_tensor(*parts, steps.shape)


def find_geometry(rows: Tensor) -> tuple[Tensor, sparse.csr_array]:
    """The `points` and `edges` of a `Space`."""
    centred = rows - rows.mean(0)
    if centred.shape[1] > 4 * DIRECTIONS:
        with seeded(0):
            axes = torch.svd_lowrank(centred, min(DIRECTIONS + 16, len(rows)), niter=3)[2][:, :DIRECTIONS]
    else:
        axes = torch.linalg.eigh(centred.T @ centred)[1][:, -DIRECTIONS:]
    points = centred @ axes
    points /= points.square().sum(1).mean().sqrt().clamp(min=1e-12)
    return points, _edges(points)


def _edges(points: Tensor) -> sparse.csr_array:
    size = len(points)
    distances, neighbours = nearest(points, points, min(CANDIDATES, size // 4 + 1, size - 1), torch.arange(size))
    # A row that is near to everything is marked down, or it would be a hub.
    kept = (distances - distances[:, :10].mean(1)[neighbours] / 2).argsort(dim=1, stable=True)[:, :NEIGHBOURS]
    distances, neighbours = distances.gather(1, kept), neighbours.gather(1, kept)
    weights = (-4 * distances / distances.amax(1, keepdim=True).clamp(min=1e-12)).exp()
    weights *= (_in_common(neighbours) + 1) / NEIGHBOURS  # an edge between two clusters has few
    starts = torch.arange(size + 1) * neighbours.shape[1]
    edges = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (size, size))
    return 0.35 * (edges + edges.T) + 0.3 * edges.minimum(edges.T)  # an edge that both ends chose counts more


def _in_common(neighbours: Tensor) -> Tensor:
    """For each edge, how many neighbours its ends share."""
    counts = []
    for own in neighbours.split(CHUNK):
        is_own = torch.zeros(len(own), len(neighbours), dtype=torch.bool).scatter_(1, own, True)
        counts.append(is_own.gather(1, neighbours[own].flatten(1)).view(*own.shape, -1).sum(2))
    return torch.cat(counts)
