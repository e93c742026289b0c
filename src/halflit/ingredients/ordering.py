"""Places within groups."""

import torch
from torch import Tensor


def rank_within(groups: Tensor) -> Tensor:
    """For each entry, how many earlier entries are in its group."""
    ordered, order = groups.sort(stable=True)
    ranks = torch.arange(len(groups), device=groups.device) - torch.searchsorted(ordered, ordered)
    return ranks.scatter(0, order, ranks)
