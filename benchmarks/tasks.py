"""The scoreboard's tasks, and stress tasks made from the same vectors."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from halflit.data.labels import hide_labels
from vectors import vectors_file

EMBEDDINGS = ["cifar10", "flowers", "ag_news", "banking77", "clinc150"]
TABLES = ["pendigits", "dry_bean", "adult"]
SCOREBOARD = [f"{name}/{draw}" for name in EMBEDDINGS + TABLES for draw in ("even", "natural")]
STRESS = [
    *(f"{name}/skewed" for name in ("cifar10", "ag_news", "pendigits")),
    *(f"{name}/skewed-natural" for name in ("cifar10", "dry_bean")),
    *(f"{name}/messy" for name in ("pendigits", "dry_bean")),
    *(f"{name}/across" for name in ("ag_news", "cifar10", "pendigits")),
    *(f"{name}/wrong" for name in ("cifar10", "dry_bean")),
    *(f"{name}/foreign" for name in ("cifar10", "pendigits")),
    *(f"{name}/one" for name in ("cifar10", "dry_bean")),
    *(f"{name}/hundred" for name in ("ag_news", "pendigits", "adult")),
]
FOREIGN = -1


class Task(NamedTuple):
    X: np.ndarray
    truth: np.ndarray  # class numbers, or FOREIGN
    shown: np.ndarray  # class numbers, or -1
    is_table: bool

    @property
    def scored(self):
        return (self.shown < 0) & (self.truth != FOREIGN)


def make_task(options, task, seed):
    name, variant = task.split("/")
    (X, truth), random = _load(vectors_file(options, name)), np.random.default_rng(seed)
    if variant.startswith("skewed"):
        rows = _skewed_rows(truth, random)
        X, truth = X[rows], truth[rows]
    elif variant == "messy":  # half the columns get heavy tails, and as many columns again are pure noise
        X = (X - X.mean(0)) / X.std(0)
        X[:, ::2] = np.exp(1.5 * X[:, ::2].clip(-5, 5))
        X = np.column_stack([X, random.standard_t(3, X.shape)])
        X = ((X - X.mean(0)) / X.std(0) / np.sqrt(X.shape[1])).astype(np.float32)
    elif variant == "across":  # the label is the side of a plane that cuts every cluster in half
        within = X - np.stack([X[truth == kind].mean(0) for kind in range(truth.max() + 1)])[truth]
        truth = (PCA(8, random_state=0).fit_transform(within) @ random.normal(size=8) > 0).astype(int)
    elif variant == "foreign":
        known = np.sort(random.permutation(truth.max() + 1)[: (truth.max() + 1) // 2])
        truth = np.where(np.isin(truth, known), np.searchsorted(known, truth), FOREIGN)

    classes = truth.max() + 1
    per_class = {"one": 1, "hundred": 100, "across": 20, "wrong": 10, "messy": 10}.get(variant, 4)
    shown = hide_labels(truth, 1 if variant.endswith("natural") else per_class, seed)
    if variant.endswith("natural"):
        more = random.permutation(np.flatnonzero(shown < 0))[: 9 * classes]
        shown[more] = truth[more]
    if variant == "wrong":
        wrong = random.permutation(np.flatnonzero(shown >= 0))[:classes]
        shown[wrong] = (shown[wrong] + random.integers(1, classes, classes)) % classes
    return Task(X, truth, shown, name in TABLES)


def _skewed_rows(truth, random):
    """One class is 80% of the pool, and half of the others are under 1% each. Each has four rows more, to label."""
    counts = np.bincount(truth)
    largest = random.choice(np.flatnonzero(counts > 0.9 * counts.max()))
    others = random.permutation(np.delete(np.arange(len(counts)), largest))
    pool, rare = counts[largest] / 0.8, len(others) // 2
    sizes = np.full(len(counts), counts[largest])
    sizes[others] = [0.008 * pool + 4] * rare + [(0.2 - 0.008 * rare) * pool / (len(others) - rare) + 4] * (
        len(others) - rare
    )
    return np.sort(
        np.concatenate([random.permutation(np.flatnonzero(truth == k))[:size] for k, size in enumerate(sizes)])
    )


@cache
def _load(path):
    with np.load(path) as archive:
        in_scope = archive["y"] != "oos"
        return archive["X"][in_scope], np.unique(archive["y"][in_scope], return_inverse=True)[1]
