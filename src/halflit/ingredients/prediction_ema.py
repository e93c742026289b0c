"""An exponential moving average of each row's predictions."""

import torch
from torch import Tensor, nn


class PredictionEMA(nn.Module):
    """`Z <- decay * Z + (1 - decay) * z` from Z = 0, read as `Z / (1 - decay^t)`.

    t counts each row's own visits, so the correction stays right when only a subset is trained on.
    """

    averages: Tensor
    visits: Tensor

    def __init__(self, rows: int, classes: int, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("averages", torch.zeros(rows, classes))
        self.register_buffer("visits", torch.zeros(rows, dtype=torch.long))

    def forward(self, ids: Tensor, latest: Tensor | None = None) -> Tensor:
        """The corrected averages, zero for rows never visited. `latest` counts as one more visit, but is not kept."""
        averages, visits = self.averages[ids], self.visits[ids]
        if latest is not None:
            averages, visits = averages.lerp(latest.detach(), 1 - self.decay), visits + 1
        return averages / (1 - self.decay ** visits.clamp(min=1))[:, None]

    @torch.no_grad()
    def update(self, ids: Tensor, probabilities: Tensor) -> None:
        """One visit to each row. A row that is named twice is visited once, with the mean of its predictions."""
        same_row = (ids[:, None] == ids).to(probabilities.dtype)
        means = same_row @ probabilities / same_row.sum(1, keepdim=True)
        self.averages[ids] = self.averages[ids].lerp(means, 1 - self.decay)
        self.visits[ids] += 1
