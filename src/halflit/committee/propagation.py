"""Labels that flow along the graph of neighbours."""

import torch
from torch import Tensor

from halflit.committee.folds import Folds
from halflit.neighbours.space import Space


def spreading(space: Space, folds: Folds) -> Tensor:
    """Label spreading (Zhou et al., NeurIPS 2003): `u = y + 0.9 P u`, with each class's labels summing to 1."""
    flow = _flow(space, folds.seeds, steps=25, decay=0.9)
    return (flow / flow.sum(2, keepdim=True).clamp(min=1e-30) + 0.1 / flow.shape[2]).log()


def poisson(space: Space, folds: Folds) -> Tensor:
    """Poisson learning (Calder et al., https://arxiv.org/abs/2006.11184): labels are sources and sinks of heat.

    The fewer the labels, the further the heat must travel. Scores are clipped, as they peak sharply at each label.
    """
    steps = min(max(round(8 * (len(space) / len(folds.labels)) ** 0.5), 20), 120)
    heat = _flow(space, folds.seeds - folds.seeds.mean(2, keepdim=True), steps=steps, decay=1)
    return (heat / heat.amax(2, keepdim=True).median(0).values.clamp(min=1e-30)).asinh()


def _flow(space: Space, sources: Tensor, *, steps: int, decay: float) -> Tensor:
    sources, flow = sources / space.degrees[: len(sources), None, None], torch.zeros(len(space), *sources.shape[1:])
    for _ in range(steps):
        flow = space.walk(flow) if decay == 1 else space.walk(flow).mul_(decay)
        flow[: len(sources)] += sources
    return flow
