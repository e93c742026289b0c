"""One round of RETRIEVE: its gain on real features, and on generated ones its speed and its cost on a million rows.

`peer` needs `pip install --no-deps cords==0.0.4`. CORDS serves for timing only.
"""

import logging
import math
import resource
import sys
import time
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from common import parser, spread
from halflit.ingredients import sharpen
from halflit.selectors import retrieve
from vectors import vectors_file

BUDGET, LABELLED = 0.3, 4000
STEPS = 0.03, 0.3, 1, 10


class Problem:
    """Overlapping clusters under a head that has half learnt them. Tensors are filled in place, to spare memory."""

    def __init__(self, rows, width, classes, seed):
        torch.manual_seed(seed)
        centres = torch.randn(classes, width) * 3 / width**0.5
        self.head = nn.Linear(width, classes).requires_grad_(False)
        self.head.weight.copy_(0.5 * (centres + centres.std() * torch.randn_like(centres)))
        self.labels = torch.randint(classes, (LABELLED,))
        self.labelled = centres[self.labels] + torch.randn(LABELLED, width)
        self.features, self.gradients = torch.randn(rows, width), torch.empty(rows, classes)
        for features, gradients in zip(self.features.split(4096), self.gradients.split(4096), strict=True):
            features += centres[torch.randint(classes, (len(features),))]
            gradients.copy_(self.logit_gradients(features))
        self.count = round(BUDGET * rows)

    def logit_gradients(self, features):
        probabilities = self.head(features).softmax(1)
        return probabilities - sharpen(probabilities, 0.5)

    def choose(self, step_size):
        outer = self.labelled, self.head(self.labelled), self.labels
        return retrieve(self.features, self.gradients, *outer, self.count, step_size)

    def step_sizes(self):
        """A short step, which needs no more than the fewest refreshes, and a long one."""
        return {"0.03 / count": 0.03 / self.count, "0.03": 0.03}


class RealProblem:
    """Embeddings of unit length, under a head that was fitted briefly to half of 300 labelled rows."""

    def __init__(self, path, seed):
        torch.manual_seed(seed)
        with np.load(path) as arrays:
            vectors, labels = torch.tensor(arrays["X"]), torch.tensor(np.unique(arrays["y"], return_inverse=True)[1])
        labelled, pool = torch.randperm(len(labels)).tensor_split([300])
        self.features, self.labelled, self.labels = vectors[pool], vectors[labelled], labels[labelled]
        head = nn.Linear(vectors.shape[1], int(labels.max()) + 1)
        optimiser = torch.optim.Adam(head.parameters(), 0.03)
        for _ in range(30):
            optimiser.zero_grad()
            functional.cross_entropy(head(self.labelled[:150]), self.labels[:150]).backward()
            optimiser.step()
        self.logits, probabilities = head(self.labelled).detach(), head(self.features).detach().softmax(1)
        self.gradients = probabilities - sharpen(probabilities, 0.5)
        self.kernel = self.features @ self.labelled.T + 1
        self.count = round(BUDGET * len(pool))

    def choose(self, step_size, seed):
        outer = self.labelled, self.logits, self.labels
        return retrieve(self.features, self.gradients, *outer, self.count, step_size, seed)

    def greedy(self, step_size, exact):
        """The paper's search, with a refresh after every pick. It shares no code with `retrieve`."""
        logits, free, chosen = self.logits, torch.ones(len(self.features), dtype=torch.bool), []
        targets = functional.one_hot(self.labels, logits.shape[1])
        for _ in range(self.count):
            rows, errors = free.nonzero()[:, 0], logits.softmax(1) - targets
            if exact:
                gains = (self.kernel @ errors * self.gradients).sum(1)[rows]
            else:
                rows = rows[torch.randperm(len(rows))[: math.ceil(math.log(100) / BUDGET)]]
                gains = (self.kernel[rows] @ errors * self.gradients[rows]).sum(1)
            chosen.append(row := int(rows[gains.argmax()]))
            free[row] = False
            logits = logits - step_size * self.kernel[row].outer(self.gradients[row])
        return chosen

    def loss_after(self, rows, step_size):
        change = self.kernel[rows].double().T @ self.gradients[rows].double()
        return functional.cross_entropy(self.logits - step_size * change, self.labels).item()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def gain(options):
    """The share that `retrieve` keeps of the gain of greedy with a refresh after every pick, in %."""
    print("| Features | `step_size` | Over random: of stochastic | of exact | Over no step: of stochastic | of exact |")
    print("|---|---|---|---|---|---|")
    for name in ("cifar10", "ag_news"):
        problems = [RealProblem(vectors_file(options, name), seed) for seed in range(options.seeds)]
        steps = {f"{step} / count": step / problems[0].count for step in STEPS} | {step: step for step in STEPS}
        for title, step_size in steps.items():
            shares = np.array([kept(problem, step_size, seed) for seed, problem in enumerate(problems)])
            cells = ["no gain" if np.isnan(column).any() else spread(column, 1) for column in shares.T]
            print(f"| {name} | {title} | {' | '.join(cells)} |", flush=True)


def kept(problem, step_size, seed):
    """NaN where greedy itself gains nothing: a step can be so long that every subset raises the loss."""
    ours = problem.loss_after(problem.choose(step_size, seed), step_size)
    theirs = [problem.loss_after(problem.greedy(step_size, exact), step_size) for exact in (False, True)]
    random = [problem.loss_after(torch.randperm(len(problem.features))[: problem.count], step_size) for _ in range(10)]
    bases = np.mean(random), problem.loss_after([], step_size)
    return [100 * (base - ours) / (base - loss) if loss < base else math.nan for base in bases for loss in theirs]


def million(options):
    problem = Problem(1_000_000, 384, 100, 0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for title, step_size in problem.step_sizes().items():
        seconds = [timed(partial(problem.choose, step_size)) for _ in range(options.seeds)]
        extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
        print(f"1,000,000 x 384, 100 classes, step {title}: {spread(seconds, 1)} s, {extra:.0f} MB beyond the input")


def peer(options):
    sys.modules["apricot"] = Mock()  # CORDS imports it for CRAIG alone
    from cords.selectionstrategies.SSL import RETRIEVEStrategy

    problem = Problem(50_000, 128, 10, 0)

    class Head(nn.Linear):
        def forward(self, features, last=False, freeze=False):
            return (super().forward(features), features) if last else super().forward(features)

        def get_embedding_dim(self):
            return self.in_features

        def update_batch_stats(self, flag):
            pass

    class ConsistencyRegularization:  # CORDS goes by this name
        def __call__(self, stu_preds, tea_logits, **_):
            return stu_preds, sharpen(tea_logits.softmax(1), 0.5), torch.ones(len(stu_preds))

    def loss(logits, targets, mask, **_):
        return -(targets * logits.log_softmax(1)).sum(1) * mask

    def our_round(step_size):
        problem.gradients = problem.logit_gradients(problem.features)
        problem.choose(step_size)

    pool = DataLoader(TensorDataset(problem.features, problem.features, torch.zeros(50_000)), batch_size=1000)
    labelled = DataLoader(TensorDataset(problem.labelled, problem.labels), batch_size=1000)
    strategy = RETRIEVEStrategy(
        pool,
        labelled,
        Head(128, 10),
        None,
        ConsistencyRegularization(),
        loss,
        0.03,
        "cpu",
        10,
        True,
        "Supervised",
        "Stochastic",
        logging.getLogger(),
    )
    strategy.update_model(problem.head.state_dict(), None)
    gradients = timed(lambda: (strategy.compute_gradients(), strategy._update_grads_val(first_init=True)))
    # Its whole greedy takes minutes. Time the first picks of the real budget, and scale.
    picks, refresh = 0, strategy._update_grads_val

    def counting(*arguments):
        nonlocal picks
        picks += 1
        refresh(*arguments)
        if picks == 1000:
            raise StopIteration

    strategy._update_grads_val, started = counting, time.perf_counter()
    with suppress(StopIteration):
        strategy.greedy_algo(problem.count)
    greedy = (time.perf_counter() - started) * problem.count / picks
    print(f"CORDS {gradients:.1f} s for gradients and {greedy:.0f} s for greedy")
    for title, step_size in problem.step_sizes().items():
        ours = [timed(partial(our_round, step_size)) for _ in range(options.seeds)]
        print(f"halflit, step {title}: {spread(ours)} s, ratio {(gradients + greedy) / np.mean(ours):.0f}")


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (peer, gain, million)}
    arguments = parser(__doc__)
    arguments.add_argument("suite", choices=suites)
    options = arguments.parse_args()
    suites[options.suite](options)
