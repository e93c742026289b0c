"""GradMatch (Killamsetty et al., https://arxiv.org/abs/2103.00123)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from halflit.selectors.coreset import Coreset
from halflit.support.settings import Positive


@dataclass(frozen=True, kw_only=True)
class GradMatch(Coreset):
    """Non-negative orthogonal matching pursuit of the summed gradient."""

    name = "gradmatch"
    ridge: Positive = 0.5  # on the weights, as a share of the rows' mean squared gradient

    def represent(self, products: Tensor, count: int) -> tuple[list[int], Tensor]:
        from scipy.optimize import nnls

        kernel = (products / products.diag().mean().clamp(min=1e-300)).numpy()
        target, weights = kernel.sum(1), np.zeros(0)
        chosen: list[int] = []
        for _ in range(count):
            correlations = target - kernel[:, chosen] @ weights
            correlations[chosen] = -np.inf
            chosen.append(int(correlations.argmax()))
            # With K = LL', minimising w'Kw - 2w't is the least-squares problem L'w = inverse(L) t.
            root = np.linalg.cholesky(kernel[np.ix_(chosen, chosen)] + self.ridge * np.eye(len(chosen)))
            weights = nnls(root.T, np.linalg.solve(root, target[chosen]))[0]
        return chosen, torch.from_numpy(weights)
