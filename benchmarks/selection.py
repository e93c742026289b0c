"""Does selection pay? Each suite trains its entrants on the same draws, for the same steps."""

import json

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import pools
from common import run_suites, spread
from halflit import Classifier
from halflit.selectors import Random, Retrieve
from halflit.selectors.gradients import HeadGradient, labelled_gradient
from halflit.selectors.selector import sample
from methods import on_mnist
from vectors import vectors_file

COMMITTEES = [("committee", "all"), ("committee", "auto")]


def against_controls(method):
    return [("supervised", "all"), *((method, selector) for selector in ("all", "random", "auto"))]


def efficiency(options):
    """The default schedule for 60,000 rows, and 30% of it."""
    methods = ["mixmatch", "vat", "mean-teacher", "fixmatch"]
    on_mnist(options, methods, steps=7500)
    on_mnist(options, methods, ["all", "auto"], steps=2250)


def selectors(options):
    on_mnist(
        options,
        ["mixmatch"],
        ["auto", "random", "retrieve", "retrieve:look_ahead=1:class_quotas=false:screen_first=false"],
    )


def foreign(options):
    table(options, "foreign", _foreign_digits(options), against_controls("anchored-mixmatch"), steps=1500)


def foreign_default(options):
    """The largest share, with the other defaults of `cnn`."""
    problems = {"75%": _foreign_digits(options)["75%"]}
    table(options, "foreign-default", problems, [("auto", "all"), ("auto", "auto")], steps=None)


def foreign_vat(options):
    table(options, "foreign-vat", _foreign_digits(options), [("vat", "retrieve"), ("vat", "ds3l")], steps=500)


def foreign_frozen(options):
    problems = {
        "animals": (pools.animals_among_vehicles, vectors_file(options, "cifar10")),
        "intents": (pools.some_intents, vectors_file(options, "clinc150")),
    }
    others = [("mixmatch", selector) for selector in ("retrieve", "ds3l", "screen", "craig", "gradmatch")]
    table(options, "foreign-frozen", problems, [*against_controls("mixmatch"), *others, *COMMITTEES], steps=500)


def skewed(options):
    problems = {ratio: (pools.skewed_digits, options.data, ratio) for ratio in (0.01, 0.1, 0.3, 0.5)}
    table(options, "skewed", problems, against_controls("anchored-mixmatch"), steps=600)


def skewed_frozen(options):
    path = vectors_file(options, "cifar10")
    problems = {ratio: (pools.skewed_vectors, path, ratio) for ratio in (0.01, 0.1, 0.3, 0.5, 1)}
    table(options, "skewed-frozen", problems, [*against_controls("mixmatch"), COMMITTEES[1]], steps=500)


def alignment(options):
    """The cosine between a subset's last-layer gradient and the labelled one, halfway through a run."""
    cosines = joblib.Parallel(options.jobs)(
        joblib.delayed(_cosines)(options.data, seed) for seed in range(options.seeds)
    )
    print(pd.concat(cosines).groupby(["subset", "against"], sort=False)["cosine"].agg(spread).unstack().to_csv(sep="|"))


def table(options, name, problems, entrants, *, steps):
    """Print balanced test error in percent, and how the foreign-row list ranks. Finished runs are not repeated."""
    runs = [(task, entrant, seed) for task in problems for seed in range(options.seeds) for entrant in entrants]
    (folder := options.out / name).mkdir(parents=True, exist_ok=True)
    results = joblib.Parallel(options.jobs, batch_size=1)(
        joblib.delayed(_run)(folder / f"{task}-{'-'.join(entrant)}-{seed}.json", problems[task], entrant, seed, steps)
        for task, entrant, seed in runs
    )
    results = pd.DataFrame(results).assign(task=[run[0] for run in runs], entrant=[" + ".join(run[1]) for run in runs])
    for measure in results.drop(columns=["task", "entrant"]).dropna(axis=1, how="all"):
        print(
            f"{name}: {measure}\n{results.pivot_table(measure, 'entrant', 'task', spread, sort=False).to_csv(sep='|')}",
            flush=True,
        )


def _foreign_digits(options):
    return {f"{share:.0%}": (pools.foreign_digits, options.data, share) for share in (0.25, 0.5, 0.75)}


def _run(path, recipe, entrant, seed, steps):
    if not path.exists():
        problem = recipe[0](*recipe[1:], seed)
        network = "cnn" if problem.inputs.ndim > 2 else "auto"
        model = Classifier(*entrant, network=network, steps=steps, random_state=seed).fit(problem.inputs, problem.shown)
        is_foreign = problem.truth[model.foreign_.rows] == pools.FOREIGN
        result = {
            "error": 100 * (1 - balanced_accuracy_score(problem.test_truth, model.predict(problem.test_inputs))),
            "seconds": model.summary_["seconds"]["training"],
            "flagged share": model.foreign_.flagged / len(is_foreign),
            "AUROC": roc_auc_score(is_foreign, model.foreign_.scores) if is_foreign.any() else None,
        }
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def _cosines(data, seed):
    problem, found = pools.foreign_digits(data, 0.5, seed), []

    def measure(trainer):
        if trainer.step != trainer.schedule.steps // 2:
            return
        survey = trainer.survey()
        copies = survey.labelled.repeat(32)
        held_out = sample(torch.tensor(np.flatnonzero((problem.truth >= 0) & (problem.shown < 0))), 2000)
        references = {
            "labelled rows": labelled_gradient(*survey.observe(copies, augment=True), survey.labels[copies]),
            "hidden labels": labelled_gradient(*survey.observe(held_out), torch.tensor(problem.truth)[held_out]),
        }
        candidates = sample(survey.unlabelled, 6000)
        choosers = {
            "random": Random(),
            "retrieve": Retrieve(),
            "paper's": Retrieve(look_ahead=1, class_quotas=False, screen_first=False),
        }
        for name, selector in choosers.items():
            # The evidence is drawn anew, as it would be in training.
            subset = HeadGradient.total(*survey.evidence(selector.choose(survey, candidates, 1800).rows)[:2])
            for against, reference in references.items():
                cosine = torch.cosine_similarity(subset.weight.flatten(), reference.weight.flatten(), dim=0)
                found.append({"subset": name, "against": against, "cosine": cosine.item()})

    torch.manual_seed(seed)
    Classifier("mixmatch", "all", network="cnn", steps=600, random_state=seed, device="cpu").fit(
        problem.inputs, problem.shown, callback=measure
    )
    return pd.DataFrame(found)


if __name__ == "__main__":
    suites = [efficiency, selectors, foreign, foreign_default, foreign_vat]
    run_suites(__doc__, [*suites, foreign_frozen, skewed, skewed_frozen, alignment])
