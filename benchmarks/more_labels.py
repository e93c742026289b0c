"""Test accuracy as labels grow from 100 to every row, beside scikit-learn's random forest and gradient boosting."""

import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from common import parser, read_split, spread
from halflit import Classifier
from halflit.support.settings import parse_assignments

TEST_ROWS = 5000


def clumps(rows, seed):
    """26 classes of 8 clumps each, in 16 dimensions. No straight boundary parts them."""
    generator = np.random.default_rng(seed)
    centres, clump = generator.normal(size=(208, 16)), generator.integers(208, size=rows + TEST_ROWS)
    centres *= 4.5 / np.linalg.norm(centres, axis=1, keepdims=True)
    return pd.DataFrame(centres[clump] + generator.normal(size=(len(clump), 16))), clump % 26, rows


def table(options, name, seed):
    train, test = (read_split(options.data / name, split) for split in ("train", "test"))
    X = pd.concat([train.sample(frac=1, random_state=seed)[: options.rows], test[:TEST_ROWS]], ignore_index=True)
    return X, pd.factorize(X.pop("label"))[0], min(len(train), options.rows)


def measure(options, X, y, rows, labels, seed):
    started, shown = time.perf_counter(), np.where(np.arange(rows) < labels, y[:rows], -1)
    model = Classifier(settings=parse_assignments(options.set), random_state=seed).fit(X[:rows], shown)
    result = {"seconds": time.perf_counter() - started, "halflit": 100 * model.score(X[rows:], y[rows:])}
    result["estimate"] = 100 * (model.summary_["accuracy"]["estimate"] or np.nan)
    plain = pd.get_dummies(X).to_numpy(float)
    for name, peer in {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}.items():
        learner = peer(random_state=seed, **{"early_stopping": False} if name == "boosting" else {})
        result[name] = 100 * learner.fit(plain[:labels], y[:labels]).score(plain[rows:], y[rows:])
    return result


def main():
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="+", help="clumps, or tables under DATA")
    arguments.add_argument("--rows", type=int, default=60_000)
    arguments.add_argument("--labels", type=int, nargs="+", default=[100, 300, 1000, 3000, 10_000, 50_000, 60_000])
    arguments.add_argument("--set", nargs="*", default=[])
    options = arguments.parse_args()
    for name in options.sets:
        problems = [
            clumps(options.rows, s) if name == "clumps" else table(options, name, s) for s in range(options.seeds)
        ]
        for labels in sorted({min(count, problems[0][2]) for count in options.labels}):
            results = pd.DataFrame(measure(options, *problem, labels, seed) for seed, problem in enumerate(problems))
            print(
                name, labels, *(f"{key} {spread(values, 1)}" for key, values in results.items()), sep=" | ", flush=True
            )


if __name__ == "__main__":
    main()
