"""Exact nearest neighbours, a chunk of queries at a time."""

import torch
from torch import Tensor

from halflit.support.rows import Rows

ANCHORS = 10_000  # a pool's neighbours are sought among this many rows, so that the search is linear in the pool
CHUNK = 512


def most_similar(
    queries: Rows, anchors: Tensor, count: int, skip: Tensor | None = None, *, by_distance: bool = False
) -> tuple[Tensor, Tensor]:
    """For each query, its `count` largest products with `anchors`, and their places. `by_distance` gives minus half the
    squared distances instead. `skip` is a (queries, anchors) mask, or for each query the place of one anchor or -1.
    """
    bias = anchors.square().sum(1) / -2 if by_distance else anchors.new_zeros(len(anchors))
    values = anchors.new_empty(len(queries), min(count, len(anchors)))
    places = torch.empty_like(values, dtype=torch.long)
    for rows in (slice(start, start + CHUNK) for start in range(0, len(queries), CHUNK)):
        with torch.autocast(anchors.device.type, enabled=False):  # bf16 cannot tell near rows apart
            products = torch.addmm(bias, some := queries[rows].to(anchors), anchors.T)
        if skip is not None:
            own = skip[rows]
            products[own if own.ndim == 2 else ((own >= 0).nonzero()[:, 0], own[own >= 0])] = -torch.inf
        values[rows], places[rows] = products.topk(values.shape[1])
        values[rows] -= by_distance * some.square().sum(1, keepdim=True) / 2
    return values, places


def nearest(queries: Rows, anchors: Tensor, count: int, skip: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Squared Euclidean distances and places, nearest first."""
    values, places = most_similar(queries, anchors, count, skip, by_distance=True)
    return (-2 * values).clamp(min=0), places


def nearest_neighbours(rows: Rows, count: int, device: torch.device | None = None) -> Tensor:
    """(rows, count) row numbers, nearest first. A row is not its own neighbour."""
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    anchors, own = rows[order[:ANCHORS]].to(device), order.argsort()
    order, own = order.to(anchors.device), own.where(own < ANCHORS, -1).to(anchors.device)
    return order[nearest(rows, anchors, min(count, len(anchors) - 1), own)[1]]
