"""Selectors against enumeration and autograd, and on pools with known faults."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from halflit import Classifier, InputError, Schedule, Trainer
from halflit.ingredients import cross_entropy
from halflit.methods import FixMatch, MixMatch
from halflit.selectors import DS3L, Adaptive, Craig, GradMatch, Retrieve, StepLosses, retrieval, retrieve
from halflit.selectors.ds3l import loss_after_step
from halflit.selectors.gradients import gram, labelled_gradient
from samples import blobs, same_weights, small_network, small_trainer, stripes
from test_retrieve import Problem


@pytest.mark.parametrize("seed", range(8))
def test_greedy_is_near_the_enumerated_optimum(seed):
    problem = Problem(seed, rows=11, loss=cross_entropy)
    losses = torch.stack([problem.loss_after(list(rows), 0.125) for rows in combinations(range(11), 4)])
    greedy = problem.loss_after(retrieve(*problem.arguments, 4, 0.125, epsilon=0), 0.125)
    assert losses.mean() - greedy >= 0.9 * (losses.mean() - losses.min())


def test_gram_equals_the_products_of_whole_gradients():
    problem = Problem(0, views=2)
    whole = problem.full.flatten(1)
    assert_close(gram(problem.features, problem.logit_gradients), whole @ whole.T)


def test_craig_takes_each_cluster_s_middle_with_its_size_as_weight():
    gradients = torch.tensor([[0.0], [1], [2], [3], [4], [50], [51], [52]]).double() + 1
    rows, weights = Craig().represent(gradients @ gradients.T, 3)
    costs = torch.cdist(gradients, gradients)
    assert rows[:2] == [int(costs.sum(1).argmin()), 6]
    assert weights[1] == 3
    assert weights.sum() == 8


def test_gradmatch_recovers_the_summed_gradient():
    gradients = torch.eye(3).double()[[0, 0, 0, 0, 1, 1, 2]]
    rows, weights = GradMatch(ridge=1e-9).represent(gradients @ gradients.T, 3)
    assert_close(weights, torch.tensor([4.0, 2, 1]).double())
    assert_close(weights @ gradients[rows], gradients.sum(0))


class Lookahead:
    def __init__(self):
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3)).double()
        self.labelled, self.rows, self.outer = torch.randn(3, 6, 4).double()
        self.labels, self.targets = torch.arange(6) % 3, torch.randn(6, 3).double().softmax(1)

    def step(self):
        logits, labelled_loss = (
            self.network(self.rows),
            functional.cross_entropy(self.network(self.labelled), self.labels),
        )
        return StepLosses(
            self.network, logits, cross_entropy(logits, self.targets), labelled_loss, 0.3, self.outer, self.labels
        )

    def hypergradient(self, part):
        weights = torch.full((6,), 0.5, dtype=torch.float64, requires_grad=True)
        return torch.autograd.grad(loss_after_step(self.step(), weights, list(part.parameters())), weights)[0]

    def really_step(self, part):
        step = self.step()
        (step.labelled_loss + 0.5 * step.losses.mean()).backward()
        torch.optim.SGD(part.parameters(), 0.3).step()


@pytest.mark.parametrize("layers", [slice(2, 3), slice(0, 3)], ids=["head", "network"])
def test_ds3l_s_hypergradient_equals_brute_force(layers):
    case = Lookahead()
    part = case.network[layers]

    def gradient(loss):
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(part.parameters()), retain_graph=True)])

    found, rows = case.hypergradient(part), torch.stack([gradient(loss) for loss in case.step().losses])
    case.really_step(part)
    assert_close(found, -0.3 / 6 * rows @ gradient(functional.cross_entropy(case.network(case.outer), case.labels)))


def test_at_the_head_ds3l_s_hypergradient_is_retrieve_s_gain():
    case = Lookahead()
    body, head = case.network[:2], case.network[2]
    found, logit_gradients = case.hypergradient(head), case.network(case.rows).softmax(1) - case.targets
    case.really_step(head)
    gains = labelled_gradient(body(case.outer), case.network(case.outer), case.labels).dot(
        body(case.rows), logit_gradients
    )
    assert_close(found, -0.3 / 6 * gains)


@pytest.mark.parametrize("scope", ["head", "network"])
def test_ds3l_learns_to_drop_rows_whose_targets_do_harm(scope):
    class Misleading(FixMatch):
        def loss(self, logits, plan):  # rows guessed to be of class 0 are taught class 1
            return cross_entropy(logits[0], torch.eye(3)[plan.guesses.argmax(1).clamp(min=1)])

    trainer = small_trainer(Misleading(), DS3L(look_ahead_over=scope, weigher_learning_rate=0.02), steps=60).fit()
    harmful, _, helpful = trainer.weigher.weigh(torch.eye(3))
    assert harmful < min(0.1, helpful / 3)
    assert trainer.network[1].num_batches_tracked == 60


def test_retrieve_looks_ahead_with_the_mask_the_weight_the_labelled_step_and_validation(monkeypatch):
    seen = {}

    def spy(*arguments, **options):
        seen.update(options, arguments=arguments)
        return retrieve(*arguments, **options)

    monkeypatch.setattr(retrieval, "retrieve", spy)
    monkeypatch.setattr(retrieval, "OUTER_ROWS", 6)
    X, _, y = blobs()
    network, schedule = nn.Linear(8, 3), Schedule(learning_rate=0.5, warm_up=0, precision="fp32")
    method = FixMatch(weight=4, threshold=0.7)
    trainer = Trainer(network, X, y, validation=range(6, 12), method=method, schedule=schedule, device="cpu")
    Retrieve(look_ahead=1).choose(trainer.survey(), trainer.unlabelled, 10)

    _, gradients, outer, outer_logits, _ = seen["arguments"]
    inputs = torch.tensor(X)
    assert seen["step_size"] == 0.5 * 4
    assert torch.equal(gradients.any(-1)[:, 0], network(inputs[12:]).softmax(1).amax(1) >= 0.7)
    assert sorted(outer.tolist()) == sorted(X[6:12].tolist())
    functional.cross_entropy(network(inputs[:6]), torch.tensor(y[:6])).backward()
    torch.optim.SGD(network.parameters(), 0.5).step()
    assert_close(outer_logits, network(outer))


def test_validation_rows_steer_selection_and_are_not_trained_on():
    def weights(selector, shift):
        X, _, y = blobs()
        y[6:12] = (y[6:12] + shift) % 3
        schedule = Schedule(steps=10)
        trainer = Trainer(
            small_network(), X, y, validation=range(6, 12), method=MixMatch(), selector=selector, schedule=schedule
        )
        return trainer.fit().model

    assert same_weights(weights(None, 0), weights(None, 1))
    for selector in (Retrieve(), DS3L()):
        assert not same_weights(weights(selector, 0), weights(selector, 1))


def test_a_selection_s_weights_scale_its_rows_losses():
    class Muted(Retrieve):
        def choose(self, survey, candidates, count):
            return super().choose(survey, candidates, count)._replace(weights=torch.zeros(count))

    losses = [progress.unlabelled_loss for progress in small_trainer(selector=Muted(warm_start=0.5), steps=4)]
    assert [loss > 0 for loss in losses] == [True, True, False, False]


def with_foreign_rows():
    """Six clusters, of which three have labels."""
    X, truth, y = blobs(600, classes=6, labelled=10)
    return X, truth >= 3, np.where(truth < 3, y, -1)


def subsets(X, y, selector="auto"):
    trainers = []
    model = Classifier("mixmatch", selector, steps=60).fit(X, y, callback=trainers.append)
    return model, trainers[0].rounds[-1].rows.numpy(), trainers[0].step_on(torch.arange(1)).active.numpy()


@pytest.mark.parametrize("selector", ["auto", "screen"])
def test_foreign_rows_are_left_out_and_listed_first(selector):
    X, foreign, y = with_foreign_rows()
    model, rows, _ = subsets(X, y, selector)
    assert foreign[rows].mean() < 0.1
    assert 240 < model.foreign_.flagged < 360
    assert foreign[model.foreign_.rows[:240]].mean() > 0.95


def test_foreign_images_are_listed_first():
    images, truth = stripes(120)
    images[80:] = np.random.default_rng(0).integers(256, size=images[80:].shape)
    model = Classifier(steps=60).fit(images, np.where(np.arange(120) < 20, truth, -1))
    assert (model.foreign_.rows[:40] >= 80).mean() > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_auto_keeps_a_clean_pool_whole(seed):
    X, _, y = blobs(600, labelled=10, seed=seed)
    model, _, drawn = subsets(X, y)
    assert drawn.tolist() == list(range(30, 600))
    assert model.foreign_.flagged == 0


@pytest.mark.parametrize("seed", range(4))
def test_auto_does_not_screen_images_that_are_all_alike(seed):
    images, truth = stripes()
    model = Classifier(steps=30, random_state=seed).fit(images, np.where(np.arange(40) < 8, truth, -1))
    assert [done["rows"] for done in model.summary_["rounds"]] == [32] * 3
    assert (model.transduction_ == truth).all()


def test_duplicated_labels_and_lopsided_validation_do_not_make_a_pool_look_foreign():
    X, _, y = blobs(600, features=30, labelled=10)
    doubled = Classifier(steps=5).fit(np.r_[X, X[:30]], np.r_[y, y[:30]])
    validated = Classifier(steps=5).fit(X, y, validation=(X[:30], y[:30]))
    assert doubled.foreign_.flagged == validated.foreign_.flagged == 0


def test_auto_does_not_take_sampling_noise_for_skew():
    classes = torch.randint(150, (2000,), generator=torch.Generator().manual_seed(0))
    assert Adaptive()._repeats(classes).max() == 1


def test_craig_gives_masked_rows_no_weight():
    gradients = torch.tensor([[0.0]] * 6 + [[5], [6]]).double()
    assert Craig().represent(gradients @ gradients.T, 2)[1].tolist() == [0, 2]


def test_auto_draws_a_rare_class_more_often():
    X, truth, y = blobs(900, labelled=10)
    kept = (truth > 0) | (np.arange(900) < 180)
    _, _, drawn = subsets(X[kept], y[kept])
    assert (truth[kept][y[kept] < 0] == 0).mean() < 0.1
    assert 0.2 < (truth[kept][drawn] == 0).mean() < 0.4


@pytest.mark.parametrize("selector", ["auto", "random", "retrieve", "craig", "gradmatch", "screen"])
@pytest.mark.parametrize("budget", [0.001, 0.3, 1])
def test_select_gives_the_budget_s_share_of_distinct_unlabelled_rows(selector, budget):
    X, _, y = blobs(312)
    rows = Classifier(selector=selector, budget=budget, steps=5).select(X, y)
    assert len(rows) == len(set(rows)) == max(1, 300 * budget)
    assert rows.min() >= 12


def test_select_refuses_what_chooses_no_subset():
    X, truth, y = blobs()
    for options, labels in (({"selector": "ds3l"}, y), ({"method": "supervised"}, y), ({}, truth)):
        with pytest.raises(InputError, match=r"[Ss]elect"):
            Classifier(**options).select(X, labels)


def test_the_commands_write_the_chosen_and_the_foreign_rows(halflit, tmp_path):
    X, foreign, y = with_foreign_rows()
    np.savez(data := tmp_path / "data.npz", X=X, y=y)
    np.savez(validation := tmp_path / "clean.npz", **dict(zip("Xy", blobs(90, seed=1)[:2], strict=True)))
    halflit("select", data, "--budget", 0.3, "--steps", 30, "--out", tmp_path / "chosen.csv")
    chosen = pd.read_csv(tmp_path / "chosen.csv")["id"]
    assert len(chosen) == 171
    assert foreign[chosen].mean() < 0.1

    assert "--overwrite" in halflit("select", data, "--out", tmp_path / "chosen.csv", status=2).stderr

    result = halflit(
        "fit", data, "--validation", validation, "--method=mixmatch", "--steps", 30, "--out", tmp_path / "run"
    )
    suspects = pd.read_csv(tmp_path / "run" / "foreign.csv")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert suspects["score"].is_monotonic_decreasing
    assert foreign[suspects["id"][suspects["looks_foreign"]]].mean() > 0.85
    assert f"About {suspects['looks_foreign'].sum()} of those rows" in result.stdout
    assert summary["rows"] == {"labelled": 30, "unlabelled": 570, "validation": 90}
    assert all(sum(done["classes"].values()) >= done["rows"] and done["seconds"] > 0 for done in summary["rounds"])
    assert len(summary["rounds"]) == 4
