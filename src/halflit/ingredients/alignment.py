"""Distribution alignment (Berthelot et al., https://arxiv.org/abs/1911.09785)."""

import torch
from torch import Tensor, nn


def align(probabilities: Tensor, observed: Tensor, prior: Tensor, strength: float = 1.0) -> Tensor:
    """`p * (prior / observed)^strength`, normalised: lifts the classes that are guessed less often than expected."""
    scaled = probabilities * (prior / observed.clamp(min=1e-6)) ** strength
    return scaled / scaled.sum(-1, keepdim=True).clamp(min=1e-30)


class RunningMean(nn.Module):
    """An exponential moving average of batch means."""

    value: Tensor

    def __init__(self, start: Tensor, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("value", start.clone())

    @torch.no_grad()
    def update(self, batch: Tensor) -> None:
        self.value.lerp_(batch.mean(0), 1 - self.decay)


class DistributionAlignment(nn.Module):
    """`align`, with the observed class shares kept as a running mean."""

    prior: Tensor

    def __init__(self, prior: Tensor, strength: float = 1.0, decay: float = 0.95) -> None:
        super().__init__()
        self.strength = strength
        self.register_buffer("prior", prior / prior.sum())
        self.observed = RunningMean(self.prior, decay)

    def forward(self, probabilities: Tensor) -> Tensor:
        return align(probabilities, self.observed.value, self.prior, self.strength)

    def update(self, probabilities: Tensor) -> None:
        """Take in a batch of guesses as they were before alignment."""
        self.observed.update(probabilities)
