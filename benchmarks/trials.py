"""One run from scratch: `python benchmarks/trials.py DATA clean:cifar10:400 "minutes=10" 0`.

The problem is a function of images.py and its arguments. The entrant is `method=`, `selector=` and any settings.
"""

import json
import time

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch.utils.flop_counter import FlopCounterMode

from common import parser
from halflit import Classifier
from halflit.cli.allocator import keep_freed_memory
from halflit.networks import PatchWhitening
from halflit.support.settings import parse_assignments
from images import PROBLEMS
from pools import FOREIGN


class Arithmetic:
    """Counts the rows that pass through `whitened-cnn` in training, selection included. A backward pass costs two."""

    def __init__(self):
        self.passes = self.in_training = 0

    def count(self, layer, inputs):
        if isinstance(layer, PatchWhitening):
            self.passes += len(inputs[0]) * (3 if torch.is_grad_enabled() else 1)

    def after_step(self, trainer):
        if trainer.step == 1:
            self.passes = 0  # the mirror's probe is another network
        self.trainer, self.in_training = trainer, self.passes

    def petaflop(self):
        with FlopCounterMode(display=False) as counter:
            self.trainer.network(self.trainer.pool.fetch(torch.arange(2)))
        return self.in_training * counter.get_total_flops() / 2 / 1e15


def trial(options, problem, entrant, seed):
    """The results of one run, which are kept under `options.out` and not measured twice."""
    name = f"{problem} {entrant} {seed}{' tuning' * options.tuning}".replace(":", "-")
    if not (path := options.out / "scratch" / f"{name}.json").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        kind, *arguments = problem.split(":")
        result = _measure(PROBLEMS[kind](options, seed, *arguments), parse_assignments(entrant.split()), seed)
        path.write_text(json.dumps({"problem": problem, "entrant": entrant, "seed": seed} | result))
    return json.loads(path.read_text())


def _measure(problem, settings, seed):
    keep_freed_memory()
    names = {name: settings.pop(name, "auto") for name in ("method", "selector", "network")}
    model, arithmetic = Classifier(**names, encoder="none", settings=settings, random_state=seed), Arithmetic()
    inputs, test_inputs = (
        pd.Series(rows) if rows.ndim == 1 else rows for rows in (problem.inputs, problem.test_inputs)
    )
    started = time.perf_counter()
    with torch.nn.modules.module.register_module_forward_pre_hook(arithmetic.count):
        model.fit(inputs, problem.shown, callback=arithmetic.after_step)
    summary, is_foreign = model.summary_, problem.truth[model.foreign_.rows] == FOREIGN
    result = {"fit seconds": time.perf_counter() - started, "seconds": summary["seconds"]["training"]}
    native = (problem.shown < 0) & (problem.truth != FOREIGN)
    return result | {
        "error": 100 * (1 - model.score(test_inputs, problem.test_truth)),
        "pool error": 100 * (model.transduction_ != problem.truth)[native].mean(),
        "estimate": [summary["accuracy"][end] for end in ("low", "estimate", "high")],
        "confidence": model.label_distributions_[native].max(1).mean(),
        "PFLOP": arithmetic.petaflop(),
        "selection seconds": summary["seconds"]["of_which_selection"],
        "threads": summary["hardware"]["threads"],
        "steps": summary["settings"]["steps"],
        "mirror": summary["settings"].get("mirror"),
        "warnings": list(summary["warnings"]),
        "flagged": model.foreign_.flagged / len(is_foreign),
        "AUROC": roc_auc_score(is_foreign, model.foreign_.scores) if is_foreign.any() else None,
        "native share of rounds": [(problem.truth[done.drawn] >= 0).mean() for done in arithmetic.trainer.rounds],
    }


def trial_parser(description):
    arguments = parser(description)
    arguments.add_argument("--tuning", action="store_true", help="score on spared training rows, not the test set")
    return arguments


if __name__ == "__main__":
    arguments = trial_parser(__doc__)
    arguments.add_argument("problem")
    arguments.add_argument("entrant")
    arguments.add_argument("seed", type=int)
    options = arguments.parse_args()
    print(json.dumps(trial(options, options.problem, options.entrant, options.seed)))
