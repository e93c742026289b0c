"""Learning small images from scratch: the network, Muon, the method, the mirror and the held-out labels."""

import math
import time
from copy import deepcopy
from itertools import islice

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from halflit import Classifier, Pool, Schedule, Trainer
from halflit.augment import RandomWarp
from halflit.committee.accuracy import shares_behind
from halflit.methods import FastMixMatch, Supervised
from halflit.networks import PatchWhitening, WhitenedCNN
from halflit.recipes import choose_recipe
from halflit.support.packing import pack, unpack
from halflit.training.muon import Muon
from samples import same_weights, small_trainer, stripes

SMALL = {"width": 4, "batch_size": 16, "unlabelled_batch_size": 16}


def first_labels(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, -1)


def test_whitened_patches_are_centred_and_uncorrelated_with_unit_variance():
    torch.manual_seed(0)
    images = torch.rand(50, 3, 9, 9).cumsum(3) / 3
    layer = PatchWhitening(3, stride=1)
    layer.fit(images)
    positive, negative = layer(images)[..., 1:-1, 1:-1].transpose(0, 1).flatten(1).chunk(2)
    torch.testing.assert_close((positive - negative).mean(1), torch.zeros(24), atol=1e-4, rtol=0)
    torch.testing.assert_close((positive - negative).cov(), torch.eye(24), atol=0.05, rtol=0)


def test_a_second_trainer_keeps_the_whitening_that_the_network_learnt_on():
    images, truth = stripes(side=8)
    network = WhitenedCNN(width=4).build((1, 8, 8), 2)
    Trainer(network, images[:, None], truth, method=Supervised(), device="cpu")
    before = deepcopy(network)
    Trainer(network, images[:, None] // 2, truth, method=Supervised(), device="cpu")
    assert same_weights(network, before)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (5, 5), (28, 28), (33, 70)])
def test_images_of_any_shape_are_learnt_and_saved(shape, tmp_path):
    truth = np.arange(24) % 2
    images = (150 * truth[:, None, None] + np.random.default_rng(0).integers(50, size=(24, *shape))).astype(np.uint8)
    settings = SMALL | {"mirror": True, "image_size": 70, "operations": 0}
    model = Classifier(encoder="none", steps=30, settings=settings).fit(images, first_labels(truth, 8))
    model.save(tmp_path)
    assert (Classifier.load(tmp_path).predict(images) == truth).all()


def test_a_mirroring_network_gives_an_image_and_its_mirror_image_one_answer():
    torch.manual_seed(0)
    network, images = WhitenedCNN(width=4, mirror=True).build((3, 12, 12), 3).eval(), torch.rand(5, 3, 12, 12)
    torch.testing.assert_close(network(images), network(images.flip(3)))


def test_muon_moves_filters_as_torch_s_muon_moves_their_matrix():
    torch.manual_seed(0)
    layer = nn.Conv2d(4, 6, 3, bias=False)
    matrix = nn.Parameter(layer.weight.detach().flatten(1).clone())
    ours, theirs = Muon(layer, 0.1, 0), torch.optim.Muon([matrix], 0.1, weight_decay=0, momentum=0.6, ns_steps=3)
    for gradient in torch.randn(3, 6, 36):
        matrix.data *= 6**0.5 / matrix.data.norm()
        layer.weight.grad, matrix.grad = gradient.view(6, 4, 3, 3).clone(), gradient
        ours.step()
        theirs.step()
    torch.testing.assert_close(layer.weight.flatten(1), matrix, atol=0.005, rtol=0)


def test_whole_pixel_shifts_blur_nothing_and_reach_every_offset():
    torch.manual_seed(0)
    dots = torch.zeros(300, 1, 16, 16).index_fill(2, torch.tensor(8), 1) * (torch.arange(16) == 8)
    views = RandomWarp(shift=0.125, rotate=0, zoom=0, shear=0, bend=0)(dots)
    assert (views.flatten(1).amax(1) == 1).all()
    assert {tuple(place) for place in views.nonzero()[:, 2:].tolist()} == {
        (down, across) for down in range(6, 11) for across in range(6, 11)
    }


def test_fast_mixmatch_teaches_the_aligned_sharpened_and_smoothed_guess_of_the_average():
    trainer = small_trainer(FastMixMatch(alignment=1, temperature=0.5, threshold=0.5), steps=4).fit()
    step = trainer.step_on(torch.arange(20, 50))
    plan, guesses = trainer.method.plan(step), trainer.model(step.unlabelled.inputs).softmax(1)
    aligned = nn.functional.normalize(guesses * trainer.memory.prior / trainer.memory.observed.value, p=1)
    expected = 0.9 * nn.functional.normalize(aligned**2, p=1) + 0.1 / guesses.shape[1]
    torch.testing.assert_close(plan.targets[0], expected)
    assert plan.mask.bool().equal(aligned.amax(1) >= 0.5)


def test_the_pool_is_not_run_until_the_delay_is_over():
    trainer, rows = small_trainer(FastMixMatch(delay=0.5), steps=4), []
    trainer.network.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    trainer.fit()
    assert rows == [12, 12, 36, 36]


def ramps(rows=60):
    """Brighter on the left (class 0) or on the right."""
    truth, ramp = np.arange(rows) % 2, np.tile(np.linspace(0, 180, 8), (8, 1))
    noise = np.random.default_rng(0).integers(60, size=(rows, 8, 8))
    return (np.stack([ramp[:, ::-1], ramp])[truth] + noise).astype(np.uint8), truth


@pytest.mark.parametrize(("data", "mirror"), [(stripes(60, 8), True), (ramps(), False)], ids=["stripes", "ramps"])
def test_images_are_mirrored_only_where_that_keeps_their_class(data, mirror):
    images, truth = data
    model = Classifier(steps=300, settings=SMALL).fit(images, first_labels(truth, 12))
    assert model.summary_["settings"]["mirror"] is mirror
    assert (model.transduction_ == truth).all()


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_sets_how_often_a_rare_class_is_drawn_and_guessed(balance, share):
    labels = torch.tensor([0] * 90 + [1] * 10 + [-1] * 20)
    method, schedule = FastMixMatch(balance=balance), Schedule(steps=60, batch_size=60, balance=balance)
    trainer = Trainer(nn.Linear(2, 2), torch.zeros(120, 2), labels, method=method, schedule=schedule, device="cpu")
    drawn = torch.cat([trainer.step_on(labels[:1]).labels for _ in trainer])
    assert drawn[:, 1].mean() == pytest.approx(share, abs=0.01)
    assert trainer.memory.prior[1] == pytest.approx(share)


def test_minutes_size_the_network():
    widths = [
        choose_recipe("auto", "auto", "auto", {"minutes": minutes}, regime="pixels", rows=9).architecture.width
        for minutes in (0.1, 1, 10, 1000)
    ]
    assert widths == [16, 32, 64, 128]


def numbered(method, rows=800, labels=400, **schedule):
    """A row's first value is its class, and its second is its id."""
    truth = torch.arange(rows) % 2
    inputs = torch.stack([2.0 * truth - 1, torch.arange(rows) / rows], 1)
    torch.manual_seed(0)
    schedule = Schedule(**{"steps": 100, "hold_out": 0.1, "learning_rate": 0.1, "precision": "fp32"} | schedule)
    return Trainer(
        nn.Linear(2, 2), Pool(inputs), first_labels(truth, labels), method=method, schedule=schedule, device="cpu"
    )


def test_held_out_labels_are_trained_on_only_after_their_last_check():
    trainer, batches = numbered(Supervised(), batch_size=64), []
    trainer.network.register_forward_pre_hook(lambda _, inputs: batches.append((800 * inputs[0][:, 1]).round().long()))
    held_out = set(trainer.fit().held_out.rows.tolist())
    assert trainer.labels[trainer.held_out.rows].bincount().tolist() == [20, 20]
    assert set(torch.cat(batches[:90]).tolist()) == set(range(400)) - held_out
    assert held_out <= set(torch.cat(batches[90:]).tolist())


def test_a_few_labels_are_all_trained_on():
    assert not len(numbered(Supervised(), labels=250).held_out.rows)


class Misleading(FastMixMatch):
    def loss(self, logits, plan):
        wrong = nn.functional.one_hot((plan.views[0, :, 0] < 0).long(), 2)
        return -(wrong * logits[0].log_softmax(1)).sum(1)


@pytest.mark.parametrize(("hold_out", "accuracy"), [(0.0, 0), (0.1, 1)])
def test_a_run_that_the_pool_misleads_leans_on_its_labels(hold_out, accuracy):
    trainer = numbered(Misleading(weight=3), steps=300, hold_out=hold_out, ema_decay=0.8).fit()
    assert (trainer.predict_proba().argmax(1) == torch.arange(800) % 2).float().mean() == accuracy


def test_a_helpful_pool_keeps_its_weight():
    assert numbered(FastMixMatch()).fit().held_out.trust == 1


def test_labels_are_held_out_among_many_small_classes_and_each_keeps_one():
    labels = torch.arange(1001) // 5
    trainer = Trainer(
        nn.Linear(1, 201), torch.zeros(1001, 1), labels, method=Supervised(), schedule=Schedule(hold_out=0.1)
    )
    assert 75 < len(trainer.held_out.rows) < 125
    assert 1000 not in trainer.held_out.rows


@pytest.mark.parametrize(("given", "optimiser"), [({}, "muon"), ({"learning_rate": 0.002}, "adamw")])
def test_a_rate_that_is_given_alone_is_adamw_s(given, optimiser):
    assert choose_recipe("auto", "auto", "auto", given, regime="pixels", rows=9).schedule.optimiser == optimiser


@pytest.mark.parametrize("stop", [35, 95])
def test_a_run_with_held_out_labels_resumes_exactly(stop):
    whole, first, second = (numbered(Misleading(weight=3), ema_decay=0.8) for _ in range(3))
    next(done for done in first if done.step == stop)
    second.load_state_dict(unpack(pack(first.state_dict())))
    assert same_weights(whole.fit().model, second.fit().model)
    assert whole.held_out.logits.equal(second.held_out.logits)


def test_the_estimate_and_the_confidences_from_held_out_labels_are_near_the_truth():
    digits = load_digits()
    images, truth = (digits.images * 15).astype(np.uint8), digits.target
    order = np.random.default_rng(0).permutation(len(truth))
    model = Classifier(steps=200, settings=SMALL | {"width": 8}).fit(images[order], first_labels(truth[order], 1000))
    accuracy, estimate = (model.transduction_ == truth[order])[1000:].mean(), model.assessment_.accuracy
    right = model.assessment_.held_out.argmax(1) == truth[order][model.assessment_.checked]
    assert estimate.estimate == pytest.approx((right.sum() + 0.5) / (len(right) + 1))
    assert estimate.estimate == pytest.approx(accuracy, abs=0.08)
    assert model.label_distributions_[1000:].max(1).mean() == pytest.approx(estimate.estimate, abs=0.01)


def test_class_shares_come_from_the_guesses_only_as_far_as_those_are_right():
    answers, guessed = torch.arange(40) % 2, torch.tensor([900, 100])
    assert shares_behind(guessed, answers, answers).tolist() == pytest.approx([0.9, 0.1], abs=0.01)
    assert shares_behind(torch.tensor([1000, 1]), 0 * answers, answers).tolist() == pytest.approx([0.5, 0.5], abs=0.01)


def stripes_and_checks(labels, foreign):
    images, truth = stripes(labels + 600, 8)
    images[len(images) - foreign :] = (images[:foreign] > 100) ^ (images[1 : foreign + 1] > 100)
    images[len(images) - foreign :] *= 180
    return images, first_labels(truth, labels)


@pytest.mark.parametrize("selector", ["auto", "retrieve"])
def test_foreign_images_are_kept_out_of_training(selector):
    (images, labels), trainers = stripes_and_checks(400, 300), []
    model = Classifier(selector=selector, steps=80, settings=SMALL | {"width": 8})
    model.fit(images, labels, callback=trainers.append)
    assert all((done.rows >= 700).float().mean() < 0.15 for done in trainers[0].rounds)
    assert math.isclose(model.foreign_.flagged, 300, abs_tol=90)
    assert (model.foreign_.rows[:300] >= 700).mean() > 0.95


@pytest.mark.parametrize("labels", [100, 400])
def test_a_clean_pool_of_images_is_not_called_foreign(labels):
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    model = Classifier(steps=200, settings=SMALL | {"width": 16})
    model.fit((digits.images[order] * 15).astype(np.uint8), first_labels(digits.target[order], labels))
    assert model.foreign_.flagged == 0


def test_a_time_limit_does_not_judge_the_steps_by_those_of_the_delay():
    trainer = small_trainer(FastMixMatch(delay=0.5), schedule=Schedule(steps=20, minutes=5))
    assert [done.steps for done in islice(trainer, 10)] == [20] * 10


@pytest.mark.parametrize("stall", [0, 5])
def test_a_slow_timed_run_reaches_the_pool_and_checks_its_labels_late(stall, monkeypatch):
    now, trainer, used = [0.0], numbered(FastMixMatch(), steps=5000, minutes=1), []
    for clock in ("perf_counter", "monotonic"):
        monkeypatch.setattr(time, clock, lambda: now[0])

    def take_time(*_):
        now[0] += 0.2 + stall * (sum(used) == 1)

    trainer.optimiser.register_step_post_hook(take_time)
    for done in trainer:
        used.append(bool(done.used))
        assert len(trainer.held_out.unseen) or now[0] > 53
    assert 0.75 < np.mean(used) < 0.9
    assert now[0] == pytest.approx(60, abs=2)
    assert not len(trainer.held_out.unseen)
