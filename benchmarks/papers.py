"""The tables of the MixMatch and RETRIEVE papers at a laptop's scale, and a plot of error against compute.

A run's length is given in steps, so that any machine repeats it. Finished runs are not repeated.
"""

import joblib
import pandas as pd
from matplotlib.figure import Figure

from common import spread
from trials import trial, trial_parser

TEN_MINUTES = "steps=5000 width=64 unlabelled_batch_size=128"  # what `minutes=10` comes to on two cores with bf16
LABELS_ALONE = "delay=0.999"  # with the default's augmentation, which `supervised` lacks
SETS = ["cifar10-grey", "flowers", "fsdd", "digits"]
# PFLOP that MixMatch with WRN-28-2 needs for an error, with 4,000 labels (BB-Erwan/EfficientMatch)
PUBLISHED = {1.5: 20, 3.6: 15, 50: 10}


def mixmatch():
    return [
        *(
            (f"clean:cifar10:{labels}", entrant)
            for labels, steps in ((400, 5000), (25, 2500))
            for entrant in (TEN_MINUTES, "", f"{LABELS_ALONE} steps={steps} width=64")
        ),
        ("clean:cifar10:400", "method=mixmatch"),
    ]


def defaults():
    problems = [f"clean:{name}:{labels}" for name in SETS for labels in (10, 50)]
    return [(problem, entrant) for problem in problems for entrant in ("", "method=supervised")]


def mnist():
    return [("clean:mnist:10", "")]


def retrieve():
    """The controls take more steps, in the time that they do not spend on selection."""
    others = {"retrieve": 2400, "all": 2700, "random": 2700, "ds3l": 2000}
    return [
        *((f"foreign:{share}", "steps=2400") for share in (0.25, 0.5, 0.75)),
        *(("foreign:0.75", f"selector={selector} steps={steps}") for selector, steps in others.items()),
        *((f"imbalanced:{ratio}", "steps=2400") for ratio in (0.1, 0.3, 0.5)),
    ]


def budget():
    return [
        ("clean:cifar10:400", entrant) for entrant in ("", "selector=retrieve budget=0.3", "selector=all steps=800")
    ]


def plot(results, path):
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for labels, colour in ((400, "C0"), (25, "C1")):
        own = results[results["problem"] == f"clean:cifar10:{labels}"]
        means = own.groupby("entrant")[["PFLOP", "error"]].mean().sort_values("PFLOP")
        alone, default = (
            means.index.str.startswith(LABELS_ALONE),
            ~means.index.str.contains("method|selector|delay"),
        )
        axes.plot(*means[default].to_numpy().T, "o-", color=colour, label=f"halflit, {10 * labels:,} labels")
        axes.plot(*means[alone].to_numpy().T, "x", color=colour, label=f"{10 * labels:,} labels alone")
    axes.plot(PUBLISHED.keys(), PUBLISHED.values(), "s--", color="C0", label="MixMatch with WRN-28-2, 4,000 labels")
    axes.plot([5, 8], [30, 30], "s--", color="C1", label="The same, 250 labels")
    axes.set(xscale="log", xlabel="Training compute, PFLOP", ylabel="CIFAR-10 test error, %", ylim=0)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    suites = {suite.__name__: suite for suite in (mixmatch, defaults, mnist, retrieve, budget)}
    arguments = trial_parser(__doc__)
    arguments.add_argument("suites", nargs="+", choices=suites)
    arguments.add_argument("--jobs", type=int, default=2, help="runs at a time, sharing the cores")
    arguments.add_argument("--first-seed", type=int, default=0)
    options = arguments.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.suites:
        runs = (joblib.delayed(trial)(options, *run, seed) for seed in seeds for run in suites[name]())
        results = pd.DataFrame(joblib.Parallel(options.jobs, batch_size=1)(runs))
        measures = {"error": spread, "PFLOP": "mean", "seconds": "mean", "selection seconds": "mean"}
        print(results.groupby(["problem", "entrant"], sort=False).agg(measures).round(3).to_csv(sep="|"))
        if name == "mixmatch":
            plot(results, options.out / "compute.png")


if __name__ == "__main__":
    main()
