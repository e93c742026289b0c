"""Vectors to points on a plane, by a small t-SNE.

scikit-learn's takes seconds for 500 rows. This one gives each row's nearest neighbours equal weight, which needs no
search for bandwidths, and sums every pair exactly.
"""

import numpy as np
import torch

from halflit.neighbours.search import nearest_neighbours

NEIGHBOURS = 12
STEPS, EARLY_STEPS, EXAGGERATION, MOMENTUM = 220, 60, 6, 0.8


def project(vectors: np.ndarray) -> np.ndarray:
    """(rows, 2), from 0 to 1. Takes at least two rows."""
    centred = np.nan_to_num(vectors.astype(np.float64), posinf=0, neginf=0)
    centred -= centred.mean(0)
    products = centred @ centred.T
    if not products.any():
        return np.full((len(vectors), 2), 0.5)
    affinities = _affinities(centred)
    points = np.linalg.eigh(products)[1][:, -2:]  # principal components, which keep the overall layout
    points = (points + np.random.default_rng(0).normal(0, 1e-3, points.shape)).astype(np.float32) / 10
    velocity = np.zeros_like(points)
    for step in range(STEPS):
        pull = EXAGGERATION if step < EARLY_STEPS else 1
        velocity = MOMENTUM * velocity - len(points) / pull * _gradient(points, affinities * pull)
        points += velocity
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def _affinities(vectors: np.ndarray) -> np.ndarray:
    nearest = nearest_neighbours(torch.from_numpy(vectors), min(len(vectors) // 5 or 1, NEIGHBOURS)).numpy()
    linked = np.zeros((len(vectors), len(vectors)), np.float32)
    np.put_along_axis(linked, nearest, 1, axis=1)
    return (linked + linked.T) / (2 * linked.sum())


def _gradient(points: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    x, y = points.T.copy()
    kernel = 1 / (1 + np.square(x[:, None] - x) + np.square(y[:, None] - y))
    np.fill_diagonal(kernel, 0)
    forces = (affinities - kernel / kernel.sum()) * kernel
    return forces.sum(1)[:, None] * points - forces @ points
