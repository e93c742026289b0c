"""Twelve ways in which an implementation can run, look plausible and be wrong."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from halflit import Classifier, Schedule, ingredients
from halflit.methods import METHODS, VAT, MeanTeacher, MixMatch, PseudoLabel, SemiSupervised, TemporalEnsembling
from halflit.recipes import choose_recipe
from halflit.selectors import Random, Retrieve
from halflit.support.settings import configure
from samples import blobs, same_weights, small_network, small_trainer

SEMI_SUPERVISED = [
    pytest.param(configure(method, {"threshold": 0.4}), id=name)  # low enough for some rows to pass at once
    for name, method in METHODS.items()
    if isinstance(method, SemiSupervised)
]
IDS = torch.arange(20, 44)


def plain_network():
    """With no BatchNorm, the pool can reach the weights through the unlabelled loss alone."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 3))


def planned(trainer):
    step = trainer.step_on(IDS)
    plan = trainer.method.plan(step)
    return plan, step.forward(plan.labelled, plan.views)[1]


@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_01_the_unlabelled_term_trains_the_network(method):
    def weights(method, X=None):
        return small_trainer(method, X=X, network=plain_network(), steps=10).fit().model

    other_pool = np.concatenate([blobs()[0][:12], blobs(seed=1)[0][12:]])
    assert not same_weights(weights(method), weights(replace(method, weight=0)))
    assert not same_weights(weights(method), weights(method, other_pool))


def test_01_mean_teacher_takes_its_targets_from_the_teacher():
    trainer = small_trainer(MeanTeacher(), network=plain_network())
    for parameter in trainer.model.parameters():
        nn.init.zeros_(parameter)
    assert_close(trainer.method.plan(trainer.step_on(IDS)).targets, torch.full((len(IDS), 3), 1 / 3))


@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_02_targets_are_detached_and_the_student_is_not(method):
    trainer = small_trainer(method, steps=10).fit()
    plan, logits = planned(trainer)
    assert not any(part.requires_grad for part in vars(plan).values() if part is not None)
    assert torch.autograd.grad(method.loss(logits, plan).sum(), trainer.network[0].weight)[0].abs().max() > 0


def test_02_a_pseudo_label_is_a_constant():
    logits = torch.tensor([[[0.8, 0.2]], [[0.6, 0.4]]]).log().transpose(0, 1).requires_grad_()
    PseudoLabel(threshold=0.7).loss(logits, None).sum().backward()
    assert_close(logits.grad[0], torch.tensor([[-0.2, 0.2], [0, 0]]))


def test_02_guesses_are_detached():
    assert not ingredients.guess_labels(torch.randn(2, 4, 3, requires_grad=True)).requires_grad


@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_02_every_parameter_gets_a_gradient_under_bf16(method):
    trainer = small_trainer(method, schedule=Schedule(steps=2, precision="bf16")).fit()
    assert all(parameter.grad is not None for parameter in trainer.network.parameters())


@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_03_batch_norm_statistics_come_from_one_mixed_batch(method):
    plans = []

    class Watched(type(method)):
        def update(self, step, plan, logits):
            plans.append(plan)

        def is_waiting(self, progress):
            return False

    network = nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, 3))
    small_trainer(Watched(), network=network, steps=1).fit()
    needed = slice(None) if plans[0].needed is None else plans[0].needed
    mixed = torch.cat([plans[0].labelled, *plans[0].views[:, needed]])
    assert len(mixed) > len(plans[0].labelled)
    assert network[0].num_batches_tracked == 1
    assert_close(network[0].running_mean, 0.1 * mixed.mean(0))


class OwnNorm(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))

    def forward(self, inputs):
        self.mean = self.mean + inputs.detach().mean((0, 2))
        return inputs


@pytest.mark.parametrize(
    "norm",
    [nn.BatchNorm1d(2, momentum=None), nn.SyncBatchNorm(2), nn.InstanceNorm1d(2, track_running_stats=True), OwnNorm(2)],
)
def test_03_adversarial_passes_leave_every_kind_of_statistics_alone(norm):
    network, inputs = nn.Sequential(norm, nn.Flatten(), nn.Linear(8, 3)), torch.randn(5, 2, 4)
    loss = network(inputs).sum()
    before = deepcopy(network)
    loss += ingredients.virtual_adversarial_loss(network, inputs, 1).sum()
    loss += ingredients.adversarial_loss(network, inputs, torch.arange(5) % 3, 1).sum()
    loss.backward()
    assert same_weights(network, before)


def test_03_guessing_and_selecting_leave_both_networks_alone():
    trainer = small_trainer(MeanTeacher(), steps=3).fit()
    before = deepcopy([trainer.network, trainer.model])
    trainer.method.plan(trainer.step_on(IDS))
    trainer.survey(24).evidence(IDS)
    assert all(map(same_weights, before, [trainer.network, trainer.model]))


def test_04_vat_keeps_one_dropout_mask():
    network = small_network(dropout=0.5)
    assert ingredients.virtual_adversarial_loss(network, torch.randn(9, 8), 0).abs().max() < 1e-6
    assert max(abs(progress.unlabelled_loss) for progress in small_trainer(VAT(epsilon=0), network=network)) < 1e-6


@pytest.mark.parametrize("shape", [(6,), (2, 3), (1, 2, 3), (1, 1, 2, 3)])
@pytest.mark.parametrize("confidence", [0, 1, 300])
def test_04_vat_nudges_have_length_epsilon_and_leave_gradients_alone(shape, confidence):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(6, 3))
    nudges, _ = ingredients.virtual_adversarial_nudges(lambda x: confidence * network(x), torch.randn(20, *shape), 0.7)
    assert_close(nudges.flatten(1).norm(dim=1), torch.full((20,), 0.7))
    assert network[1].weight.grad is None


@pytest.mark.parametrize("bf16", [False, True])
def test_04_vat_finds_the_top_eigenvector(bf16):
    network, inputs = plain_network(), torch.randn(6, 8)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        nudges, _ = ingredients.virtual_adversarial_nudges(network, inputs, 1.0, iterations=40)
    network.double()
    for row, nudge in zip(inputs.double(), nudges.double(), strict=True):
        target = network(row).softmax(0).detach()
        hessian = torch.autograd.functional.hessian(lambda x, q=target: -(q * network(x).log_softmax(0)).sum(), row)
        assert abs(torch.linalg.eigh(hessian).eigenvectors[:, -1] @ nudge) > 0.999


def test_04_the_method_s_nudge_beats_a_random_one():
    trainer = small_trainer(VAT(epsilon=0.05), network=plain_network())
    step = trainer.step_on(IDS)
    rows = step.unlabelled.inputs
    step = replace(step, unlabelled=replace(step.unlabelled, weak=lambda: rows))
    plan = trainer.method.plan(step)
    nudges = plan.views[0] - rows
    random = nn.functional.normalize(torch.randn_like(rows)) * nudges.norm(dim=1, keepdim=True)
    found, chance = (ingredients.kl_divergence(step.predict(rows + r), plan.targets).mean() for r in (nudges, random))
    assert found > 2 * chance


@pytest.mark.parametrize("method", [VAT(), MeanTeacher()])
def test_05_noise_and_nudges_scale_with_the_data(method):
    def probabilities(scale):
        network = nn.Sequential(nn.BatchNorm1d(8, eps=1e-12, momentum=1), plain_network())
        return small_trainer(method, X=blobs()[0] * scale, network=network, steps=5).fit().predict_proba()

    assert_close(probabilities(1), probabilities(1000), atol=1e-3, rtol=0)


def test_06_ema_warms_up_and_handles_buffers():
    network = small_network()
    slow, none = ingredients.WeightEMA(network, 0.999), ingredients.WeightEMA(network, 0)
    means = []
    for step in range(2):
        nn.init.normal_(network[0].weight)
        network(torch.randn(5, 8))
        means.append(network[1].running_mean.clone())
        slow.update(step)
        none.update(step)
    assert same_weights(none.average, network)
    assert_close(slow.average[1].running_mean, (means[0] + means[1]) / 2)
    assert slow.average[1].num_batches_tracked == 2


def test_06_the_trainer_s_average_follows_its_decay():
    trainer, expected = small_trainer(schedule=Schedule(steps=20, ema_decay=0.5)), 0
    for progress in trainer:
        expected += max(0.5, 1 / progress.step) * (trainer.network[0].weight.detach() - expected)
    assert_close(trainer.model[0].weight, expected)


def test_06_ema_follows_a_buffer_that_is_replaced():
    network = nn.Sequential(OwnNorm(2), nn.Linear(4, 1))
    ema = ingredients.WeightEMA(network, 0)
    network(torch.ones(5, 2, 4))
    ema.update(0)
    assert ema.average[0].mean.tolist() == [1, 1]


@pytest.mark.parametrize(("classes", "expected"), [(2, 0.25), (10, 0.09), (100, 0.0099)])
def test_07_squared_error_is_a_mean_over_classes(classes, expected):
    assert_close(ingredients.squared_error(torch.zeros(1, classes), torch.eye(classes)[:1]), torch.tensor([expected]))


def test_08_sharpening_survives_a_tiny_temperature_in_bf16():
    probabilities = torch.tensor([[0.3, 0.25, 0.25, 0.2, 0]], dtype=torch.bfloat16)
    assert_close(ingredients.sharpen(probabilities, 0.01).float(), torch.eye(5)[:1])


def test_09_prediction_ema_corrects_by_each_row_s_own_visits():
    ema = ingredients.PredictionEMA(rows=3, classes=2, decay=0.6)
    ema.update(torch.tensor([0]), torch.tensor([[1.0, 0]]))
    ema.update(torch.tensor([0, 1, 1]), torch.tensor([[0.0, 1], [0.1, 0.9], [0.3, 0.7]]))
    assert_close(ema(torch.arange(3)), torch.tensor([[0.24 / 0.64, 0.4 / 0.64], [0.2, 0.8], [0, 0]]))
    assert_close(ema(torch.tensor([1]), torch.tensor([[1.0, 0]])), torch.tensor([[0.448, 0.192]]) / 0.64)


def test_09_temporal_targets_are_probabilities_under_a_subset():
    trainer = small_trainer(TemporalEnsembling(fresh_guess=False), Random(warm_start=0, rounds=3), steps=12).fit()
    plan, _ = planned(trainer)
    assert len(trainer.memory.visits[IDS].unique()) > 2
    assert_close(plan.targets.sum(1), (trainer.memory.visits[IDS] > 0).float())
    assert torch.equal(plan.mask, trainer.memory.visits[IDS] > 0)


@pytest.mark.parametrize(("steps", "batch"), [(4, 50), (40, 5)])
def test_10_ramps_are_shares_of_the_run(steps, batch):
    weights = {}

    class Watched(MixMatch):
        def weight_at(self, progress):
            return weights.setdefault(progress, super().weight_at(progress))

    schedule = Schedule(steps=steps, batch_size=batch, unlabelled_batch_size=batch)
    small_trainer(Watched(weight=8, ramp=0.5), schedule=schedule).fit()
    assert [*weights.values()][:: steps // 4] == [0, 4, 8, 8]


@pytest.mark.parametrize("steps", [8, 800])
def test_10_selectors_and_the_learning_rate_see_shares_too(steps):
    schedule = Schedule(steps=steps, learning_rate=1, warm_up=0.5, anneal=0)
    trainer = small_trainer(MixMatch(weight=8, ramp=0.5), schedule=schedule)
    trainer.step = steps // 4
    assert trainer.survey(1).weight == 4
    assert schedule.learning_rate_at(steps // 4 - 1) == 0.5


@pytest.mark.parametrize("method", METHODS)
def test_11_images_are_not_mirrored_by_default(method):
    def mirrored_views(settings):
        torch.manual_seed(0)
        views = choose_recipe(method, "all", "auto", settings, regime="pixels", rows=9).weak(brighter_on_the_right)
        return (views[..., :8].mean((1, 2, 3)) > views[..., 8:].mean((1, 2, 3))).sum()

    brighter_on_the_right = torch.linspace(0, 1, 16).expand(100, 1, 16, 16)
    assert mirrored_views({}) == 0
    assert 30 < mirrored_views({"mirror": True}) < 70


def test_11_strong_views_are_not_mirrored():
    torch.manual_seed(0)
    strong = choose_recipe("fixmatch", "all", "auto", {"magnitude": 0, "cutout": 0}, regime="pixels", rows=9).strong
    views = strong(torch.linspace(0, 1, 16).expand(100, 1, 16, 16))
    assert (views[..., :8].mean((1, 2, 3)) < views[..., 8:].mean((1, 2, 3))).all()


def test_12_evaluating_in_mid_run_changes_nothing():
    unwatched, watched = (small_trainer(MeanTeacher(), Retrieve(), network=small_network(dropout=0.3)) for _ in "ab")
    for _ in watched:
        watched.predict_proba(torch.randn(9, 8))
    assert same_weights(unwatched.fit().model, watched.model)


def test_12_test_labels_do_not_reach_the_model(halflit, tmp_path):
    X, truth, y = blobs()
    np.savez(tmp_path / "data.npz", X=X, y=y)
    for name, labels in (("true", truth), ("shuffled", np.random.default_rng(0).permutation(truth))):
        np.savez(tmp_path / "test.npz", X=X + 0.1, y=labels)
        halflit("fit", tmp_path / "data.npz", "--test", tmp_path / "test.npz", "--steps", 20, "--out", tmp_path / name)
    assert same_weights(*(Classifier.load(tmp_path / name).model_.network for name in ("true", "shuffled")))
