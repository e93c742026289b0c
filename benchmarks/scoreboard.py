"""How much of the way from a few labels to all labels the unlabelled rows carry a user, with no tuning."""

import json
import warnings

import joblib
import pandas as pd

from common import run_suites, spread
from entrants import ENTRANTS, LEARNERS, PEERS
from tasks import SCOREBOARD, STRESS, make_task


def peers(options):
    board(options, PEERS)


def board(options, others=()):
    runs = collect(options, SCOREBOARD, ["floor", *others, "halflit"])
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


def ablation(options):
    """The points of error that are added when each guesser is removed."""
    runs = collect(options, SCOREBOARD + STRESS, ["ablation"]).drop(columns="entrant").set_index(["task", "seed"])
    costs = runs.drop(columns="nothing").sub(runs["nothing"], axis=0)
    print(costs.groupby("task", sort=False).mean().round(1).to_csv(sep="|"))
    for name, tasks in (("board", SCOREBOARD), ("stress", STRESS)):
        print(costs.loc[tasks].groupby("seed").mean().apply(spread).rename(f"mean, {name}").to_csv(sep="|"))


def speed(options):
    for name in ("cifar10", "clinc150"):
        tasks = [make_task(options, f"{name}/natural", seed) for seed in range(options.seeds)]
        print(
            name,
            spread([ENTRANTS["halflit"](task, seed)["seconds"] for seed, task in enumerate(tasks)], 1),
            "s",
            flush=True,
        )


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


if __name__ == "__main__":
    run_suites(__doc__, [peers, board, stress, honesty, held_out, ablation, speed])
