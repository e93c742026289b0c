"""RETRIEVE against brute-force autograd in float64."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from halflit import InputError
from halflit.ingredients import cross_entropy, squared_error
from halflit.selectors import greedy, retrieve
from halflit.selectors.gradients import HeadGradient, labelled_gradient
from halflit.selectors.quotas import Quotas


class Problem:
    """A linear head, with every row's gradient formed in full by autograd."""

    def __init__(self, seed, rows=30, views=1, loss=squared_error):
        torch.manual_seed(seed)
        self.head = torch.randn(3, 5 + 1, dtype=torch.float64)
        self.features, self.outer = torch.randn(rows, views, 5).double(), torch.randn(12, 5).double()
        self.labels, targets = torch.arange(12) % 3, torch.randn(rows, 1, 3).double().softmax(-1)
        self.full = torch.func.jacrev(lambda head: loss(self.logits(head, self.features), targets).mean(1))(self.head)
        logits = self.logits(self.head, self.features)
        self.logit_gradients = torch.func.grad(lambda z: loss(z, targets).mean(1).sum())(logits)

    @staticmethod
    def logits(head, features):
        return features @ head[:, :-1].T + head[:, -1]

    def outer_loss(self, head):
        return functional.cross_entropy(self.logits(head, self.outer), self.labels)

    def gains(self, head):
        return (self.full * torch.func.grad(self.outer_loss)(head)).sum((1, 2))

    def loss_after(self, rows, step_size):
        return self.outer_loss(self.head - step_size * self.full[rows].sum(0))

    def greedy(self, count, step_size):
        rows = []
        for _ in range(count):
            gains = self.gains(self.head - step_size * self.full[rows].sum(0))
            gains[rows] = -torch.inf
            rows.append(int(gains.argmax()))
        return rows

    @property
    def arguments(self):
        return self.features, self.logit_gradients, self.outer, self.logits(self.head, self.outer), self.labels


@pytest.mark.parametrize("views", [1, 2])
@pytest.mark.parametrize("loss", [squared_error, cross_entropy])
def test_gains_equal_autograd(loss, views):
    problem = Problem(0, views=views, loss=loss)
    gains = labelled_gradient(*problem.arguments[2:]).dot(*problem.arguments[:2])
    assert_close(gains, problem.gains(problem.head), atol=1e-14, rtol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_exact_greedy_makes_the_picks_of_autograd(seed):
    problem = Problem(seed, views=2, loss=cross_entropy)
    expected = problem.greedy(10, 0.8)
    assert expected != problem.gains(problem.head).topk(10).indices.tolist()  # so refreshing matters here
    assert retrieve(*problem.arguments, count=10, step_size=0.8, epsilon=0).tolist() == expected


def share_kept(problem, rows, step_size):
    """Of exact greedy's gain over a random subset."""
    subsets = rows, problem.greedy(len(rows), step_size), torch.arange(len(rows))
    ours, exact, chance = (problem.loss_after(subset, step_size) for subset in subsets)
    assert exact < chance
    return (chance - ours) / (chance - exact)


@pytest.mark.parametrize("seed", range(3))
def test_stochastic_greedy_keeps_most_of_the_gain(seed):
    problem = Problem(seed, rows=600)
    assert 0.93 < share_kept(problem, retrieve(*problem.arguments, 180, 1 / 180, seed, refreshes=180), 1 / 180) < 1


@pytest.mark.parametrize("step_size", [0.03 / 180, 10 / 180, 0.3, 10])
def test_batches_keep_the_gain_of_exact_greedy_at_any_step(step_size):
    problem = Problem(0, rows=600, views=2, loss=cross_entropy)
    assert share_kept(problem, retrieve(*problem.arguments, 180, step_size, refreshes=2), step_size) > 0.98


@pytest.mark.parametrize(("step_size", "expected"), [(0, 4), (1e-12, 4), (1e-8, 4), (1e-5, 4), (1e4, 20)])
def test_refreshes_stay_within_their_bounds(monkeypatch, step_size, expected):
    scorings, dot = [], HeadGradient.dot
    monkeypatch.setattr(HeadGradient, "dot", lambda *arguments: scorings.append(1) or dot(*arguments))
    monkeypatch.setattr(greedy, "MOST_REFRESHES", 20)
    features, *others = Problem(0, rows=600).arguments
    retrieve(features.float(), *others, 180, step_size, refreshes=4)  # rounding must not pass for a miss
    assert len(scorings) == expected


@pytest.mark.parametrize("step_size", [1e-6, 10])
def test_quotas_hold_while_batches_change_size(monkeypatch, step_size):
    monkeypatch.setattr(greedy, "SHORTLIST", 20)  # so that rows wait in the queue as their class fills up
    classes, room = torch.arange(600) % 3, torch.tensor([0, 30, 150])
    rows = retrieve(*Problem(0, rows=600).arguments, 180, step_size, refreshes=40, quotas=Quotas(classes, room))
    assert len(rows.unique()) == 180
    assert torch.equal(classes[rows].bincount(), room)


@pytest.mark.parametrize("count", [0, 1, 7, 29, 30])
def test_gives_count_distinct_rows_from_plain_arrays(count):
    features, gradients, *outer = (part.numpy() for part in Problem(0).arguments)
    rows = retrieve(features[:, 0], gradients[:, 0], *outer, count=count).tolist()
    assert len(rows) == len(set(rows)) == count
    assert set(rows) <= set(range(30))


def test_ties_are_broken_by_the_seed():
    features, gradients, *outer = Problem(0).arguments
    first, again, other = (retrieve(features, 0 * gradients, *outer, 10, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_quotas_keep_one_class_from_taking_the_subset():
    problem, classes = Problem(0), (torch.arange(30) >= 24).long()
    quotas = Quotas.fair(functional.one_hot(classes), 10)
    assert quotas.room.tolist() == [8, 5]  # the common class keeps its share; the rare one may rise to half
    rows = retrieve(*problem.arguments, 10, 1e-9, epsilon=0, refreshes=2, quotas=Quotas(classes, torch.tensor([6, 4])))
    gains = problem.gains(problem.head)
    assert set(rows.tolist()) == {*gains[:24].topk(6).indices.tolist(), *(24 + gains[24:].topk(4).indices).tolist()}


def test_bad_arguments_are_named():
    features, gradients, outer, logits, labels = Problem(0).arguments
    with pytest.raises(InputError, match="count"):
        retrieve(features, gradients, outer, logits, labels, 31)
    with pytest.raises(InputError, match="shapes"):
        retrieve(features[1:], gradients, outer, logits, labels, 5)
    with pytest.raises(InputError, match="class number"):
        retrieve(features, gradients, outer, logits, labels - 1, 5)
    with pytest.raises(InputError, match="NaN"):
        retrieve(features * torch.nan, gradients, outer, logits, labels, 5)
