"""The scoreboard's controls, peers and halflit itself. Each maps a task and a seed to its results."""

import time
from functools import cache

import numpy as np
import torch
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from halflit import Classifier
from halflit.committee import MEMBERS
from halflit.committee.consultation import guess
from halflit.committee.folds import Folds
from halflit.committee.panel import decide
from halflit.encoders.vectors import Vectors
from halflit.neighbours.space import Space, find_geometry
from halflit.neighbours.view import MAIN
from halflit.support.randomness import seeded

PEERS = ["self-training", "spreading", "poisson"]
LEARNERS = {
    "linear": lambda: LogisticRegression(C=100, max_iter=300),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def _error(task, predicted):
    return 100 * (predicted != task.truth)[task.scored].mean()


def _learners(task):
    return {name: make() for name, make in LEARNERS.items() if name == "linear" or task.is_table}


def _floor(task, seed):
    X, y = task.X[task.shown >= 0], task.shown[task.shown >= 0]
    return {name: _error(task, model.fit(X, y).predict(task.X)) for name, model in _learners(task).items()}


def _ceiling(task, seed):
    return {
        name: _error(task, cross_val_predict(model, task.X, task.truth, cv=3))
        for name, model in _learners(task).items()
    }


def _self_training(task, seed):
    return {"error": _error(task, SelfTrainingClassifier(LEARNERS["linear"]()).fit(task.X, task.shown).predict(task.X))}


def _spreading(task, seed):
    return {
        "error": _error(task, LabelSpreading("knn", n_neighbors=10, alpha=0.9).fit(task.X, task.shown).transduction_)
    }


def _poisson(task, seed):
    import graphlearning

    labelled = np.flatnonzero(task.shown >= 0)
    shares = graphlearning.utils.class_priors(task.shown[labelled])
    graph = _graph(task.X.tobytes(), len(task.X))
    model = graphlearning.ssl.poisson(graph, class_priors=shares, solver="gradient_descent", min_iter=100, max_iter=100)
    return {"error": _error(task, model.fit_predict(labelled, task.shown[labelled]))}


@cache
def _graph(content, rows):
    import graphlearning
    from sklearn.neighbors import NearestNeighbors

    X = np.frombuffer(content, np.float32).reshape(rows, -1)
    distances, neighbours = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    return graphlearning.weightmatrix.knn(None, 10, knn_data=(neighbours, distances + 1e-9))


def _halflit(task, seed):
    started = time.perf_counter()
    model = Classifier(random_state=seed).fit(task.X, task.shown)
    result = {"error": _error(task, model.transduction_), "seconds": time.perf_counter() - started}
    confidence, right = model.label_distributions_.max(1)[task.scored], (model.transduction_ == task.truth)[task.scored]
    result["ece"] = np.abs(np.bincount((confidence * 15).astype(int).clip(max=14), confidence - right)).sum() / len(
        right
    )
    if accuracy := model.assessment_.accuracy:
        labels = int((task.shown >= 0).sum())
        wilson = binomtest(round(right.mean() * labels), labels).proportion_ci(0.9, "wilson")
        result |= accuracy._asdict() | {"wilson": wilson.high - wilson.low}
    return result


def _held_out(task, seed):
    outside = (task.shown < 0) & (np.random.default_rng(seed + 1000).random(len(task.X)) < 0.2)
    wrong = Classifier(random_state=seed).fit(task.X[~outside], task.shown[~outside]).predict(task.X) != task.truth
    return {"error": 100 * wrong[task.scored & ~outside].mean(), "outside": 100 * wrong[outside].mean()}


def _ablation(task, seed):
    """The committee's own guesses, with no network, so that each guesser runs once."""
    known, pool = (
        np.flatnonzero(task.shown >= 0),
        np.random.default_rng(seed).permutation(np.flatnonzero(task.shown < 0)),
    )
    order, labels, errors = np.r_[known, pool], torch.tensor(task.shown[known]).long(), {}
    with seeded(seed):
        rows = Vectors.fit(task.X)[1].rows[order]
        spaces = {MAIN: Space(rows, *find_geometry(rows))}
        folds = Folds.draw(labels, int(labels.max()) + 1, labels < 0)
        guesses = list(guess(MEMBERS, spaces, folds))
    for removed in ("nothing", *(member.name for member in MEMBERS)):
        verdict = decide(order, guesses, spaces, folds, [member for member in MEMBERS if member.name != removed])
        errors[removed] = _error(task, verdict.probabilities.argmax(1).numpy()[order.argsort()])
    return errors


ENTRANTS = {"floor": _floor, "ceiling": _ceiling, "halflit": _halflit, "held-out": _held_out, "ablation": _ablation}
ENTRANTS |= dict(zip(PEERS, (_self_training, _spreading, _poisson), strict=True))
