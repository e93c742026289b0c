"""Targets for rows that have no label."""

import torch
from torch import Tensor


def guess_labels(logits: Tensor) -> Tensor:
    """The mean prediction over K views, detached: (K, rows, classes) to (rows, classes)."""
    return logits.detach().float().softmax(-1).mean(0)


def harden(probabilities: Tensor) -> Tensor:
    """One-hot at the likeliest class: sharpening as T goes to 0."""
    return torch.zeros_like(probabilities).scatter_(-1, probabilities.argmax(-1, keepdim=True), 1)


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    """`p^(1/T)`, normalised. Computed in log space, so that a tiny T cannot give 0/0."""
    return (probabilities.float().log() / temperature).softmax(-1).to(probabilities.dtype)
