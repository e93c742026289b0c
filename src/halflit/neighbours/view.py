"""One way of seeing the rows as vectors."""

from collections.abc import Callable

import torch
from torch import Tensor

from halflit.neighbours.space import Space, find_geometry

MAIN = "main"  # the name of the view that the network reads


class View:
    """It remembers the geometry of the rows that were last studied, so that a refit with more labels reuses it."""

    def __init__(self, fetch: Callable[[Tensor], Tensor]) -> None:
        self._fetch, self._studied = fetch, torch.zeros(0, dtype=torch.long)

    def vectors(self, ids: Tensor) -> Tensor:
        return self._fetch(ids).flatten(1).float().cpu()

    def space(self, ids: Tensor, vectors: Tensor) -> Space:
        """Of these rows, in this order."""
        studied, order = ids.sort(stable=True)
        if not studied.equal(self._studied):
            self._geometry, self._studied = find_geometry(vectors[order]), studied
        (points, edges), places = self._geometry, order.argsort().numpy()
        return Space(vectors, points[places], edges[places][:, places])
