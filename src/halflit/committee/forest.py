"""Extremely randomised trees (Geurts et al.), which ignore useless columns and need no straight boundary."""

import warnings

import numpy as np
import torch
from torch import Tensor

from halflit.committee.folds import Folds
from halflit.neighbours.space import Space
from halflit.support.randomness import draw_seed

MOST_ROWS = 4000  # that one draw's trees learn from


def forest(space: Space, folds: Folds) -> Tensor:
    """From the labelled rows alone. The trees of all draws vote in the first."""
    from sklearn.ensemble import ExtraTreesClassifier

    _, draws, classes = folds.seeds.shape
    votes, rows = torch.zeros(len(space), draws, classes), space.rows.numpy()
    trees = int(np.clip(1000 // classes, 8, 50))  # a tree's cost grows with the classes
    for draw, weights in enumerate(folds.seeds.sum(2).T):
        shown = weights.nonzero()[:, 0]
        shown = shown[torch.randperm(len(shown))[:MOST_ROWS]].numpy()
        model = ExtraTreesClassifier(trees, random_state=draw_seed())
        with warnings.catch_warnings(action="ignore"):  # that so few rows a class look like a regression
            model.fit(rows[shown], folds.labels[shown].numpy(), weights[shown].numpy())
        votes[:, draw, model.classes_] = torch.from_numpy(model.predict_proba(rows)).float()
    votes[:, 0] = votes.mean(1)
    return (votes + 0.3 / classes).log()
