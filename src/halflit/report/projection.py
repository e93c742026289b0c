"""Vectors to points on a plane, by a small t-SNE.

scikit-learn's takes seconds for 500 rows. This one gives each row's nearest neighbours equal weight, which needs no
search for bandwidths, and sums every pair exactly.
"""

import numpy as np

NEIGHBOURS = 12
STEPS, EARLY_STEPS, EXAGGERATION, MOMENTUM = 220, 60, 6, 0.8


def project(vectors: np.ndarray) -> np.ndarray:
    """(rows, 2), from 0 to 1. Takes at least two rows."""
    centred = np.nan_to_num(vectors.astype(np.float64), posinf=0, neginf=0)
    centred -= centred.mean(0)
    products = centred @ centred.T
    if not products.any():
        return np.full((len(vectors), 2), 0.5)
    affinities = _affinities(products)
    points = np.linalg.eigh(products)[1][:, -2:]  # principal components, which keep the overall layout
    points = (points + np.random.default_rng(0).normal(0, 1e-3, points.shape)).astype(np.float32) / 10
    velocity = np.zeros_like(points)
    for step in range(STEPS):
        pull = EXAGGERATION if step < EARLY_STEPS else 1
        velocity = MOMENTUM * velocity - len(points) / pull * _gradient(points, affinities * pull)
        points += velocity
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def _affinities(products: np.ndarray) -> np.ndarray:
    distances = products.diagonal() - 2 * products  # squared, less a constant in each row
    np.fill_diagonal(distances, np.inf)
    nearest = distances.argsort(1, kind="stable")[:, : np.clip(len(products) // 5, 1, NEIGHBOURS)]
    linked = np.zeros(products.shape, np.float32)
    np.put_along_axis(linked, nearest, 1, axis=1)
    return (linked + linked.T) / (2 * linked.sum())


def _gradient(points: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    x, y = points.T.copy()
    kernel = 1 / (1 + np.square(x[:, None] - x) + np.square(y[:, None] - y))
    np.fill_diagonal(kernel, 0)
    forces = (affinities - kernel / kernel.sum()) * kernel
    return forces.sum(1)[:, None] * points - forces @ points
