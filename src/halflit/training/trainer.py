"""The one training loop."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.errors import InputError
from halflit.ingredients import WeightEMA, cross_entropy, fit_gate
from halflit.methods import Method, MixMatch, SemiSupervised, Step
from halflit.randomness import derive_seed, seeded
from halflit.selectors import Selector
from halflit.training.hardware import choose_device, place, uses_bf16
from halflit.training.inference import evaluating, predict_probabilities
from halflit.training.pool import Pool
from halflit.training.sampling import Batches
from halflit.training.schedule import Schedule
from halflit.training.survey import RunSurvey


@dataclass(frozen=True)
class Progress:
    """One finished step. The losses stay on the device, so that not reading them costs nothing."""

    step: int  # how many are done
    steps: int
    labelled_loss: Tensor
    unlabelled_loss: Tensor  # before its weight


@dataclass(frozen=True)
class Round:
    """One selection."""

    step: int
    rows: Tensor
    seconds: float


class Trainer:
    """Trains `network` in place. Iterate over it for a `Progress` at each step, or call `fit`.

    Args:
        network: any module from a batch of inputs to logits.
        pool: all rows, as a `Pool` or as anything that `Pool` takes.
        labels: a class number for each row, or -1 where it is unlabelled.
        method, selector, schedule: by default MixMatch on the whole pool, for `Schedule()`.
        seed: fixes every draw of the run. The global generators are left as found.
        device: by default the accelerator if there is one.
    """

    def __init__(
        self,
        network: nn.Module,
        pool: Any,
        labels: Any,
        *,
        method: Method | None = None,
        selector: Selector | None = None,
        schedule: Schedule | None = None,
        seed: int = 0,
        device: str | torch.device | None = None,
    ) -> None:
        self.method, self.selector = method or MixMatch(), selector or Selector()
        self.schedule, self.seed, self.device = schedule or Schedule(), seed, choose_device(device)
        self.bf16 = uses_bf16(self.device, self.schedule.precision)
        self.network = place(network, self.device)
        self.pool = self._as_pool(pool)
        self.labels = torch.as_tensor(labels, device=self.device).long()
        self.classes = self._count_classes()
        self.labelled = (self.labels >= 0).nonzero()[:, 0]
        self.unlabelled = (self.labels < 0).nonzero()[:, 0]
        if isinstance(self.method, SemiSupervised) and not len(self.unlabelled):
            raise InputError("No row is unlabelled. Mark some with -1, or use the method Supervised().")

        self.optimiser = self.schedule.build_optimiser(self.network)
        # An average that reached back over much of a short run would be mostly untrained weights.
        self.ema = WeightEMA(self.network, min(self.schedule.ema_decay, max(0, 1 - 10 / self.schedule.steps)))
        self.memory = self.method.start(self.labels, self.classes).to(self.device)
        self.step = 0
        self.rounds: list[Round] = []
        self.row_weights = torch.ones(len(self.pool), device=self.device)
        self._labelled_batches = Batches(self.labelled, self.schedule.batch_size, derive_seed(seed, "labelled"))
        self._train_on(self.unlabelled if isinstance(self.method, SemiSupervised) else self.unlabelled[:0])

    def __iter__(self) -> Iterator[Progress]:
        steps = self.schedule.steps
        starts = self.selector.round_starts(steps) if isinstance(self.method, SemiSupervised) else []
        round_ends = dict(zip(starts, [*starts[1:], steps], strict=False))
        self.network.train()
        while self.step < steps:
            if self.step in round_ends:
                self._select(round_ends[self.step])
            with self._seeded("step"), torch.enable_grad():
                losses = self._take_step()
            self.step += 1
            yield Progress(self.step, steps, *losses)

    def fit(self) -> Self:
        for _ in self:
            pass
        return self

    @property
    def model(self) -> nn.Module:
        """The network to evaluate and ship: the moving average of the weights."""
        return self.ema.average

    def predict_proba(self, rows: Any = None) -> Tensor:
        """Class probabilities for new rows, or by default for the pool."""
        return predict_probabilities(self.model, self.pool if rows is None else self._as_pool(rows))

    def survey(self, visits: int) -> RunSurvey:
        """What a selector may know at this step."""
        assert isinstance(self.method, SemiSupervised)
        return RunSurvey(
            network=self.network,
            pool=self.pool,
            method=self.method,
            step_on=self.step_on,
            autocast=self._autocast,
            unlabelled=self.unlabelled,
            labelled=self.labelled,
            labels=self.labels,
            visits=visits,
            learning_rate=self.schedule.learning_rate_at(self.step),
            weight=self.method.weight_at(self.step / self.schedule.steps),
        )

    def _take_step(self) -> tuple[Tensor, Tensor]:
        method = self.method
        ids = self._unlabelled_batches[self.step - self._subset_start]
        if isinstance(method, SemiSupervised) and method.include_labelled:
            ids = torch.cat([ids, self._labelled_batches[self.step]])
        step = self.step_on(ids)
        with self._autocast():
            plan = method.plan(step)
            labelled_logits, logits = step.forward(plan.labelled, plan.views)

        loss = labelled_loss = cross_entropy(labelled_logits, plan.labels.detach()).mean()
        unlabelled_loss = torch.zeros_like(loss)
        if isinstance(method, SemiSupervised):
            unlabelled_loss = (method.loss(logits, plan) * self.row_weights[ids]).mean() + method.batch_loss(
                logits, plan, step
            )
            weight = method.weight_at(step.progress) * fit_gate(labelled_logits, plan.labels, method.caution)
            loss = loss + weight * unlabelled_loss

        for group in self.optimiser.param_groups:
            group["lr"] = self.schedule.learning_rate_at(self.step)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.ema.update(self.step)
        with torch.no_grad():
            method.update(step, plan, logits.detach())
        return labelled_loss.detach(), unlabelled_loss.detach()

    def step_on(self, ids: Tensor) -> Step:
        labelled = self._labelled_batches[self.step]
        return Step(
            labelled=self.pool.batch(labelled),
            labels=functional.one_hot(self.labels[labelled], self.classes).float(),
            unlabelled=self.pool.batch(ids),
            active=self._unlabelled_batches.rows,
            network=self.network,
            teacher=self.ema.average,
            memory=self.memory,
            progress=self.step / self.schedule.steps,
            dropout_seed=derive_seed(self.seed, "dropout", self.step),
        )

    def _select(self, until: int) -> None:
        started = time.perf_counter()
        with self._seeded("round"):
            rows, weights = self.selector.select(self.survey((until - self.step) * self.schedule.unlabelled_batch_size))
        self.row_weights[rows] = 1 if weights is None else weights
        self._train_on(rows)
        self.rounds.append(Round(self.step, rows.cpu(), time.perf_counter() - started))

    def _train_on(self, subset: Tensor) -> None:
        seed = derive_seed(self.seed, "unlabelled", self.step)
        self._unlabelled_batches = Batches(subset, self.schedule.unlabelled_batch_size, seed)
        self._subset_start = self.step

    def _count_classes(self) -> int:
        if self.labels.shape != (len(self.pool),):
            raise InputError(
                f"The pool has {len(self.pool)} rows, but labels has the shape {tuple(self.labels.shape)}."
            )
        if not (self.labels >= 0).any():
            raise InputError("No row is labelled. Give at least one row of each class its class number.")
        with torch.no_grad(), evaluating(self.network), seeded(self.seed, self.device):
            classes = self.network(self.pool.fetch(self.labels.new_zeros(1))).shape[-1]
        if self.labels.max() >= classes:
            raise InputError(f"The network has {classes} outputs, too few for the label {int(self.labels.max())}.")
        return classes

    def _as_pool(self, rows: Any) -> Pool:
        return (rows if isinstance(rows, Pool) else Pool(rows)).to(self.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def _seeded(self, purpose: str) -> Any:
        return seeded(derive_seed(self.seed, purpose, self.step), self.device)
