"""What must hold for every method with every selector."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from halflit import Classifier
from halflit.cli import options
from halflit.methods import METHODS, SemiSupervised
from halflit.recipes import papers, presets
from halflit.recipes.recipe import choose_recipe
from halflit.selectors import SELECTORS
from samples import blobs, same_weights, small_trainer, stripes

SEMI_SUPERVISED = [name for name, method in METHODS.items() if isinstance(method, SemiSupervised)]


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("method", METHODS)
def test_gains_from_the_pool_and_repeats_exactly(method, selector):
    """Two clusters that the pool shows plainly, and one noisy label of each."""
    truth, trainers = np.arange(400) % 2, []
    X, y = np.random.default_rng(0).normal(size=(400, 60)) + 0.7 * truth[:, None], np.r_[0, 1, np.full(398, -1)]
    settings = {"learning_rate": 0.02, "batch_size": 12, "unlabelled_batch_size": 64}
    model = Classifier(method, selector, steps=50, settings=settings, device="cpu").fit(X, y, callback=trainers.append)
    first, accuracy = model.label_distributions_, (model.transduction_ == truth).mean()
    assert 0.7 < accuracy < 0.88 if method == "supervised" else accuracy > 0.9
    np.testing.assert_allclose(first.sum(1), 1)
    for done in trainers[0].rounds:
        assert 0 < len(done.rows) == len(done.rows.unique())
        assert (y[done.rows] == -1).all()
    if method == "flexmatch" or selector == "retrieve":
        np.testing.assert_array_equal(model.fit(X, y).label_distributions_, first)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("method", METHODS)
def test_learns_from_images(method, precision):
    images, truth = stripes(side=8)
    settings = {"precision": precision, "batch_size": 8, "unlabelled_batch_size": 8, "width": 4}
    model = Classifier(method, "retrieve", steps=30, settings=settings).fit(
        images, np.where(np.arange(40) < 8, truth, -1)
    )
    assert (model.transduction_ == truth).mean() > 0.85


@pytest.mark.parametrize("name", SEMI_SUPERVISED)
def test_planning_changes_no_state_and_the_loss_is_per_row(name):
    trainer = small_trainer(METHODS[name], steps=10).fit()
    parts = (trainer.network, trainer.model, trainer.memory)
    before, step = deepcopy(parts), trainer.step_on(torch.arange(20, 27))
    plan = trainer.method.plan(step)
    assert all(map(same_weights, parts, before))
    assert trainer.method.loss(step.forward(plan.labelled, plan.views)[1], plan).shape == (7,)


def test_supervised_ignores_the_pool():
    X = blobs()[0].copy()
    X[12:] = 0
    assert same_weights(*(small_trainer(METHODS["supervised"], X=rows).fit().model for rows in (None, X)))


@pytest.mark.parametrize("name", METHODS)
def test_presets_name_real_settings(name):
    for table, settings, images in (
        (papers.PAPERS, {"preset": "paper"}, True),
        (presets.VECTORS, {}, False),
    ):
        recipe = choose_recipe(name, "all", "auto", settings, regime="pixels" if images else "vectors", rows=100)
        assert table.get(name, {}).items() <= recipe.settings().items()


def test_the_paper_s_mixmatch():
    recipe = choose_recipe("mixmatch", "all", "auto", {"preset": "paper", "steps": 9}, regime="pixels", rows=100)
    expected = {"network": "wrn-28-2", "weight": 75, "temperature": 0.5, "batch_size": 64, "mirror": True, "steps": 9}
    assert expected.items() <= recipe.describe().items()


def test_the_help_names_every_method_and_selector():
    assert set(options.METHOD_NAMES.split(", ")) == {"auto", *METHODS}
    assert set(options.SELECTOR_NAMES.split(", ")) == set(SELECTORS)
