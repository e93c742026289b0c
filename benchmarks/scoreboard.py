"""How much of the way from a few labels to all labels the unlabelled rows carry a user, with no tuning."""

import json
import time
import warnings
from functools import cache

import joblib
import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from common import run_suites, spread
from halflit import Classifier
from tasks import SCOREBOARD, STRESS, make_task

PEERS = ["self-training", "spreading", "poisson"]
LEARNERS = {
    "linear": lambda: LogisticRegression(C=100, max_iter=300),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def peers(options):
    """Only the controls and peers, whose results `board` reuses."""
    collect(options, SCOREBOARD + STRESS, ["floor"])
    collect(options, [task for task in SCOREBOARD if task.endswith("even")], ["ceiling"], seeds=1)
    collect(options, SCOREBOARD, PEERS)


def board(options):
    runs = collect(options, SCOREBOARD, ["floor", *PEERS, "halflit"])
    errors = mean_errors(runs)
    ceilings = collect(options, [task for task in SCOREBOARD if task.endswith("even")], ["ceiling"], seeds=1)
    gap = errors["floor"].sum() - 2 * mean_errors(ceilings)["ceiling"].sum()
    show(runs, errors)
    print((100 * errors.rsub(errors["floor"], axis=0).sum() / gap).round(1).rename("gap closed, %").to_csv(sep="|"))
    by_draw = runs[runs.entrant == "halflit"].groupby("seed")["error"].sum()
    print("halflit, by draw of labels:", spread(100 * (errors["floor"].sum() - by_draw) / gap, 1))


def stress(options):
    runs = collect(options, STRESS, ["floor", "halflit"])
    show(runs, mean_errors(runs))


def honesty(options):
    runs = collect(options, SCOREBOARD + STRESS, ["halflit"])
    given = runs.dropna(subset="low")
    covered = given["error"].between(100 * (1 - given["high"]), 100 * (1 - given["low"]))
    print(f"{len(given)} of {len(runs)} runs give an interval, and {covered.mean():.1%} of those hold the accuracy")
    print(f"Width over Wilson's: {((given['high'] - given['low']) / given['wilson']).mean():.2f}")
    print(f"Estimate less accuracy, points: {spread(100 * given['estimate'] - 100 + given['error'], 1)}")
    print(f"Calibration error: {runs['ece'].mean():.3f}")


def held_out(options):
    """A fifth of the unlabelled rows stay out of the pool."""
    runs = collect(options, SCOREBOARD, ["held-out"])
    print(f"Accuracy on the pool less that on held-out rows: {spread(runs['outside'] - runs['error'])} points")


def speed(options):
    for name in ("cifar10", "clinc150"):
        tasks = [make_task(options, f"{name}/natural", seed) for seed in range(options.seeds)]
        print(name, spread([_halflit(task, seed)["seconds"] for seed, task in enumerate(tasks)], 1), "s", flush=True)


def collect(options, tasks, entrants, seeds=None):
    """Finished runs are not repeated."""
    runs = [(task, entrant, seed) for seed in range(seeds or options.seeds) for task in tasks for entrant in entrants]
    results = joblib.Parallel(options.jobs, batch_size=1)(joblib.delayed(_run)(options, *run) for run in runs)
    names = ("task", "entrant", "seed")
    return pd.DataFrame(
        [dict(zip(names, run, strict=True)) | result for run, result in zip(runs, results, strict=True)]
    )


def mean_errors(runs):
    """The floor and the ceiling are the better of their learners, on average over the draws."""
    means = runs.groupby(["task", "entrant"], sort=False).mean()
    return means[means.columns.intersection(["error", *LEARNERS])].min(axis=1).unstack(sort=False)


def show(runs, errors):
    ours = runs[runs.entrant == "halflit"].groupby("task")["error"].agg(lambda values: spread(values, 1))
    print(errors.round(1).assign(halflit=ours).to_csv(sep="|"))
    print(errors.gt(errors["floor"] + 1, axis=0).sum().rename("tasks harmed").to_csv(sep="|"), flush=True)


def _run(options, name, entrant, seed):
    path = options.out / "scoreboard" / entrant / f"{name.replace('/', '-')}-{seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):
            result = ENTRANTS[entrant](make_task(options, name, seed), seed)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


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


ENTRANTS = {"floor": _floor, "ceiling": _ceiling, "halflit": _halflit, "held-out": _held_out}
ENTRANTS |= dict(zip(PEERS, (_self_training, _spreading, _poisson), strict=True))

if __name__ == "__main__":
    run_suites(__doc__, [peers, board, stress, honesty, held_out, speed])
