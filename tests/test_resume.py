"""A run that is stopped and resumed equals one that was not."""

import time
from dataclasses import dataclass

import pytest
import torch

from halflit import Pool, Schedule, Trainer
from halflit.errors import Diverged
from halflit.methods import METHODS, MixMatch
from halflit.networks import SmallCNN
from halflit.selectors import SELECTORS, Random
from halflit.support.packing import pack, unpack
from samples import same_weights, small_network, small_trainer, stripes


def assert_resumes(build, stop):
    broken, resumed, unbroken = build(), build(), build().fit()
    list(zip(range(stop), broken, strict=False))
    resumed.load_state_dict(unpack(pack(broken.state_dict())))
    assert len(list(resumed)) == unbroken.step - stop
    assert same_weights(resumed.model, unbroken.model)
    assert [done.rows.tolist() for done in resumed.rounds] == [done.rows.tolist() for done in unbroken.rounds]


@pytest.mark.parametrize(
    ("method", "selector"), [*((name, "retrieve") for name in METHODS), *(("flexmatch", name) for name in SELECTORS)]
)
@pytest.mark.parametrize("stop", [4, 9])  # just before a round, and within one
def test_the_trainer_s_state_is_complete(method, selector, stop):
    def build():
        return small_trainer(METHODS[method], SELECTORS[selector], network=small_network(dropout=0.2))

    assert_resumes(build, stop)


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_moments_return_to_channels_last_weights(optimiser):
    images, truth = map(torch.tensor, stripes(side=8))

    def build():
        torch.manual_seed(0)
        network, labels = SmallCNN(width=4).build((1, 8, 8), 2), torch.where(torch.arange(40) < 8, truth, -1)
        schedule = Schedule(steps=6, optimiser=optimiser)
        return Trainer(network, Pool(images.view(-1, 1, 8, 8)), labels, schedule=schedule, device="cpu")

    assert_resumes(build, 3)


def test_a_loss_that_is_not_finite_stops_the_run_early_and_leaves_no_state():
    @dataclass(frozen=True, kw_only=True)
    class Overflowing(MixMatch):
        def batch_loss(self, logits, plan, step):
            return torch.tensor(torch.inf if step.progress > 0 else 0)  # with a finite gradient

    trainer = small_trainer(Overflowing(), steps=10_000)
    with pytest.raises(Diverged):
        trainer.fit()
    assert trainer.step == 100
    with pytest.raises(Diverged):
        trainer.state_dict()


@pytest.mark.parametrize(("steps", "first_step"), [(20, 2), (100_000, 2), (500, 25)])
def test_minutes_fit_the_whole_schedule_into_the_time(monkeypatch, steps, first_step):
    now = [0.0]
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: now[0])

    @dataclass(frozen=True, kw_only=True)
    class Slow(MixMatch):
        def update(self, step, plan, logits):
            now[0] += first_step if now[0] == 0 else 0.25

    @dataclass(frozen=True, kw_only=True)
    class Slower(Random):
        def select(self, survey):
            now[0] += 2
            return super().select(survey)

    trainer = small_trainer(Slow(), Slower(), schedule=Schedule(steps=steps, minutes=1)).fit()
    assert 59.5 <= now[0] <= 60
    assert trainer.step == trainer.schedule.steps == pytest.approx((60 - first_step - 4 * 2) / 0.25, abs=2)
    assert [done.step / trainer.step for done in trainer.rounds] == pytest.approx([0.2, 0.4, 0.6, 0.8], abs=0.06)
    assert trainer.optimiser.param_groups[0]["lr"] < 0.02 * trainer.schedule.learning_rate
