"""CRAIG (Mirzasoleiman et al., https://arxiv.org/abs/1906.01827)."""

from dataclasses import dataclass

from torch import Tensor

from halflit.selectors.coreset import Coreset


@dataclass(frozen=True, kw_only=True)
class Craig(Coreset):
    """Greedy facility location on gradients. A chosen row weighs as much as the rows that are nearest to it."""

    name = "craig"

    def represent(self, products: Tensor, count: int) -> tuple[list[int], Tensor]:
        lengths = products.diag()
        distances = (lengths[:, None] + lengths - 2 * products).clamp(min=0).sqrt()
        nearest = distances.amax(0)
        chosen: list[int] = []
        for _ in range(count):
            costs = distances.minimum(nearest).sum(1)
            costs[chosen] = float("inf")
            chosen.append(int(costs.argmin()))
            nearest = nearest.minimum(distances[chosen[-1]])
        # Rows that a threshold masks have no gradient to stand for.
        return chosen, distances[chosen].argmin(0)[lengths > 0].bincount(minlength=count)
