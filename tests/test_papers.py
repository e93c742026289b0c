"""`preset=paper` against the values in the authors' code, in the units that they use."""

import math

import pytest

from halflit.methods import METHODS
from halflit.recipes import choose_recipe
from halflit.selectors import Adaptive


def paper(method, selector="auto", **settings):
    return choose_recipe(method, selector, "auto", {"preset": "paper"} | settings, regime="pixels", rows=50_000)


@pytest.mark.parametrize(
    ("method", "steps", "rows", "optimiser", "rate", "decay", "pixels"),
    [
        ("pseudo-label", 500_000, (50, 50), "adamw", 3e-4, 0, 2),
        ("entropy-minimization", 500_000, (50, 50), "adamw", 3e-3, 0, 2),
        ("pi-model", 300 * 500, (8, 92), "adamw", 3e-3, 0, 2),
        ("temporal-ensembling", 300 * 500, (8, 92), "adamw", 3e-3, 0, 2),
        ("mean-teacher", 150_000, (8, 92), "adamw", 3e-3, 0, 2),
        ("vat", 500 * 400, (32, 128), "adamw", 1e-3, 0, 2),
        ("ict", 400 * 450, (100, 100), "sgd", 0.1, 1e-4 / (1 - 0.9), 2),
        ("mixmatch", 2**26 // 64, (64, 64), "adamw", 2e-3, 0.02, 4),
        ("fixmatch", 2**26 // 64, (64, 7 * 64), "sgd", 0.03, 5e-4 / (1 - 0.9), 4),
        ("flexmatch", 1_048_576, (64, 7 * 64), "sgd", 0.03, 5e-4 / (1 - 0.9), 4),
        ("freematch", 1_048_576, (64, 7 * 64), "sgd", 0.03, 5e-4 / (1 - 0.9), 4),
    ],
)
def test_schedules_and_shifts(method, steps, rows, optimiser, rate, decay, pixels):
    settings = paper(method).describe()
    expected = {"steps": steps, "batch_size": rows[0], "unlabelled_batch_size": rows[1], "optimiser": optimiser}
    expected |= {"learning_rate": rate, "weight_decay": decay, "shift": pixels / 32, "mirror": True, "caution": 0}
    assert {name: settings[name] for name in expected} == pytest.approx(expected)


def gaussian(length):
    return lambda step: math.exp(-5 * max(1 - step / length, 0) ** 2)


@pytest.mark.parametrize(
    ("method", "weight", "ramp"),
    [
        ("pseudo-label", 1, gaussian(200_000)),
        ("entropy-minimization", 0.06, None),
        ("pi-model", 100, gaussian(80 * 500)),
        ("temporal-ensembling", 30, gaussian(80 * 500)),
        ("mean-teacher", 100, gaussian(40_000)),
        ("vat", 1, None),
        ("ict", 100, gaussian(100 * 450)),
        ("mixmatch", 75, lambda step: min(64 * step / 2**20, 1)),
        ("fixmatch", 1, None),
        ("flexmatch", 1, None),
        ("freematch", 1, None),
    ],
)
def test_weights_along_the_run(method, weight, ramp):
    recipe = paper(method)
    for step in (0, 10_000, 30_000, 149_000):
        expected = weight * (ramp(step) if ramp else 1)
        assert recipe.method.weight_at(step / recipe.schedule.steps) == pytest.approx(expected)


def test_rates_along_the_run():
    assert paper("fixmatch").schedule.learning_rate_at(2**19) == pytest.approx(0.03 * math.cos(7 * math.pi / 32))
    assert paper("mixmatch").schedule.learning_rate_at(10**6) == 0.002
    teacher, ict = paper("mean-teacher").schedule, paper("ict").schedule
    assert teacher.learning_rate_at(30_000) < teacher.learning_rate_at(40_000) == 0.003
    assert 0 < ict.learning_rate_at(ict.steps) < 0.2 * ict.learning_rate_at(0)


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_the_whole_pool_is_used(method):
    assert paper(method).selector.name == "all"


def test_a_named_selector_and_given_settings_win():
    assert paper("vat", "retrieve").selector.name == "retrieve"
    assert paper("vat", Adaptive()).selector == Adaptive()
    assert paper("ict", learning_rate=0.5).schedule.learning_rate == 0.5
    assert paper("vat", preset="default").selector.name == "auto"
