"""One round of RETRIEVE on generated features: its speed beside CORDS, its gain, and its cost on a million rows.

`peer` needs `pip install --no-deps cords==0.0.4`. CORDS serves for timing only.
"""

import argparse
import logging
import resource
import sys
import time
from contextlib import suppress
from unittest.mock import Mock

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from common import spread
from halflit.ingredients import sharpen
from halflit.selectors import retrieve
from halflit.selectors.gradients import HeadGradient

BUDGET, LABELLED = 0.3, 4000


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

    def choose(self, step_size=0.03, **options):
        outer = self.labelled, self.head(self.labelled), self.labels
        return retrieve(self.features, self.gradients, *outer, self.count, step_size, **options)

    def loss_after(self, rows, step_size):
        step = HeadGradient.total(self.features[rows].double(), self.gradients[rows].double())
        logits = self.head(self.labelled) - step_size / len(rows) * step.logit_change(self.labelled.double())
        return functional.cross_entropy(logits, self.labels).item()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def gain():
    """With a long look-ahead, where refreshing the labelled gradient matters."""
    step_size, kept = 10, []
    for seed in range(3):
        problem = Problem(50_000, 128, 10, seed)
        chance = problem.loss_after(torch.randperm(50_000)[: problem.count], step_size)
        choices = problem.choose(step_size), problem.choose(step_size, refreshes=problem.count)
        ours, one_at_a_time = (chance - problem.loss_after(rows, step_size) for rows in choices)
        kept.append(100 * ours / one_at_a_time)
    print(f"{spread(kept, 1)}% of one-pick-at-a-time greedy's gain over random")


def million():
    problem = Problem(1_000_000, 384, 100, 0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = [timed(problem.choose) for _ in range(3)]
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"1,000,000 x 384, 100 classes: {spread(seconds, 1)} s, {extra:.0f} MB beyond the input")


def peer():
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

    def our_round():
        problem.gradients = problem.logit_gradients(problem.features)
        problem.choose()

    ours = [timed(our_round) for _ in range(5)]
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
    print(f"halflit {spread(ours)} s; CORDS {gradients:.1f} s for gradients and {greedy:.0f} s for greedy")
    print(f"ratio {(gradients + greedy) * len(ours) / sum(ours):.0f}")


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (peer, gain, million)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("suite", choices=suites)
    suites[arguments.parse_args().suite]()
