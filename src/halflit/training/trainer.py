"""The one training loop."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit import ranks
from halflit.committee import Verdict
from halflit.errors import Diverged, InputError
from halflit.ingredients import WeightEMA, cross_entropy, fit_gate
from halflit.methods import Method, MixMatch, SemiSupervised, Step
from halflit.neighbours.view import MAIN, View
from halflit.networks import PatchWhitening
from halflit.networks.head import LogitsOf
from halflit.selectors import Selector, StepLosses
from halflit.selectors.selector import sample
from halflit.support.hardware import choose_device, prefer_channels_last, uses_bf16
from halflit.support.packing import moments_of, restore_moments
from halflit.support.randomness import derive_seed, seeded
from halflit.training.held_out import HeldOut, choose_held_out
from halflit.training.inference import (
    evaluating,
    modes_of,
    outside_autocast,
    predict_logits,
    predict_probabilities,
    restore_modes,
)
from halflit.training.pace import Pace
from halflit.training.pool import Pool
from halflit.training.sampling import Batches
from halflit.training.schedule import Schedule
from halflit.training.sharding import average_gradients, sharded
from halflit.training.subset import Round, Subset
from halflit.training.survey import RunSurvey

STEPS_A_CHECK = 100  # for NaN; looking waits for the device
WHITENING_VALUES = 1_500_000  # of the images whose patches are measured


@dataclass(frozen=True)
class Progress:
    """One finished step. The losses stay on the device, so that not reading them costs nothing."""

    step: int  # how many are done
    steps: int
    labelled_loss: Tensor
    unlabelled_loss: Tensor  # before its weight
    used: Tensor  # the share of the unlabelled batch that added to the loss


class Trainer:
    """Trains `network` in place. Iterate over it for a `Progress` at each step, or call `fit`.

    Args:
        network: any module from a batch of inputs to logits.
        pool: all rows, as a `Pool` or as anything that `Pool` takes.
        labels: a class number for each row, or -1 where it is unlabelled.
        validation: ids of labelled rows that are never trained on, and steer selection instead.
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
        validation: Any = (),
        method: Method | None = None,
        selector: Selector | None = None,
        schedule: Schedule | None = None,
        seed: int = 0,
        device: str | torch.device | None = None,
    ) -> None:
        if not isinstance(method, Method | None) or not isinstance(selector, Selector | None):
            raise InputError("method and selector must be objects, such as MixMatch() and Retrieve().")
        self.schedule, self.seed, self.device = schedule or Schedule(), seed, choose_device(device)
        self.bf16 = uses_bf16(self.device, self.schedule.precision)
        self.network = network.to(self.device) if network.training else network.to(self.device).train()
        self._modes = modes_of(network)  # a layer that its owner put in evaluation mode stays in it
        self.pool, self.labels = self._as_pool(pool), torch.as_tensor(labels, device=self.device).long()
        if hasattr(self._try_network(), "logits"):
            self.network = LogitsOf(self.network)
        self.classes = self._count_classes()
        self.method, self.selector = method or MixMatch().for_classes(self.classes), selector or Selector()
        self.step, self.seconds, self._losses = 0, 0.0, torch.zeros((), device=self.device)
        self._divide_rows(torch.as_tensor(validation, dtype=torch.long, device=self.device))
        self._start_state()
        self.verdict: Verdict | None = None  # the guesses that the method fixed before training, if it does
        self._is_prepared = False

    def prepare(self, views: Mapping[str, View] | None = None) -> Verdict | None:
        """Screen the pool, and have the method guess it from these `views`. Iterating does so if you have not."""
        if self._is_prepared:
            return self.verdict
        started, survey = time.perf_counter(), self.survey()
        views = {MAIN: View(lambda ids: self.pool.fetch(ids.to(self.device))), **(views or {})}
        if getattr(self.network, "mix_features", False):  # a pretrained body knows more than its inputs show
            views[MAIN] = View(lambda ids: survey.observe(ids.to(self.device))[0])
        with outside_autocast(), self._seeded("study"):
            kept = self._agreed(self.selector.screen(survey)) if len(self._subset.rows) else self.unlabelled
            if len(kept) < len(self.unlabelled):
                self.rounds.append(Round(0, kept.cpu(), kept.cpu(), time.perf_counter() - started))
            verdict = self.method.guess(views, self.labels.cpu(), self.classes, kept.cpu(), self.unseen.cpu())
        self._adopt(ranks.agreed(verdict))  # machines may round differently
        if self.verdict:
            kept = self.verdict.rows[self.labels.cpu()[self.verdict.rows] < 0].to(self.device)
        if self.verdict or self.rounds:
            is_small = len(kept) < len(self.labelled)  # too small to show the network the guessers' boundaries
            self._subset.candidates = kept
            self._subset.replace(torch.cat([kept, self._labelled_batches.rows]) if is_small else kept, step=0)
        self.seconds += time.perf_counter() - started
        return self.verdict

    def __iter__(self) -> Iterator[Progress]:
        self.prepare()
        started = time.perf_counter() - self.seconds
        pace = Pace(60 * self.schedule.minutes - self.seconds) if self.schedule.minutes else None
        while self.step < self.schedule.steps:
            restore_modes(self._modes)  # the caller may have evaluated the network between steps
            begun, is_light = time.perf_counter(), self.method.is_waiting(self.step / self.schedule.steps)
            with outside_autocast():
                choosing = self._select_if_due()
                with self._seeded("step"), torch.enable_grad():
                    losses = self._take_step()
            self.step, self.seconds = self.step + 1, time.perf_counter() - started
            if pace and is_light:
                pace.skip(time.perf_counter() - begun)
                if not self.method.is_waiting(share := self._share_done()):  # the wait has had its share of the time
                    self._plan_steps(max(int(self.step / share), self.step))
            elif pace:
                pace.skip(choosing)
                self._plan_steps(
                    pace.steps_after(self.step, self.schedule.steps, self._subset.seconds_of_rounds_left())
                )
            if len(self.held_out.unseen) and self.held_out.is_due(share := self._share_done()):
                self._check_held_out(share)
            if self.step % STEPS_A_CHECK == 0 or self.step == self.schedule.steps:
                self._require_finite()
            yield Progress(self.step, self.schedule.steps, *losses)

    def fit(self) -> Self:
        for _ in self:
            pass
        return self

    @property
    def model(self) -> nn.Module:
        """The network to evaluate and ship: the moving average of the weights."""
        return self.ema.average

    @property
    def rounds(self) -> list[Round]:
        return self._subset.rounds

    @property
    def candidates(self) -> Tensor:
        """The unlabelled rows that a selector may choose from."""
        return self._subset.candidates

    @property
    def unlabelled_weight(self) -> float:
        """At this step, before the fit gate."""
        if not isinstance(self.method, SemiSupervised):
            return 0.0
        return self.method.weight_at(self.step / self.schedule.steps) * self.held_out.trust

    @property
    def unseen(self) -> Tensor:
        """The labelled rows that are not being trained on: the validation rows, and any that are held out for now."""
        return torch.cat([self.validation, self.held_out.unseen])

    def predict_proba(self, rows: Any = None) -> Tensor:
        """Class probabilities for new rows, or by default for the pool."""
        return predict_probabilities(self.model, self.pool if rows is None else self._as_pool(rows))

    def survey(self, visits: int = 0, among: Tensor | None = None) -> RunSurvey:
        """What a selector may know at this step, of the `candidates` or of the unlabelled rows in `among`."""
        validation = torch.cat([self.validation, self.held_out.rows])
        return RunSurvey(
            self.candidates if among is None else among,
            self.labelled[~torch.isin(self.labelled, validation)],
            validation,
            self.labels,
            visits,
            self.schedule.head_rate_at(self.step),
            self.unlabelled_weight or getattr(self.method, "weight", 0.0),
            *(self.pool, self.network, self.model, self.classes, self.method, self.step_on, self.autocast),
        )

    def state_dict(self) -> dict[str, Any]:
        """All that the steps so far have changed, as tensors and plain values. A diverged run has no state."""
        self._require_finite()
        return {
            **{name: part.state_dict() for name, part in self._stateful_parts().items()},
            **self._subset.state_dict(),
            "held_out": self.held_out.state_dict(),
            "verdict": self.verdict and self.verdict.plain(),
            "moments": moments_of(self.optimiser),
            "step": self.step,
            "steps": self.schedule.steps,
            "seconds": self.seconds,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Carry on from the `state_dict` of a trainer that was built with the same arguments."""
        if "verdict" not in state and state["memory"].keys() == {"places", "_extra_state"}:  # checkpoint format 1
            state = state | {"memory": {}, "verdict": state["memory"]["_extra_state"]}
        self._adopt(state.get("verdict"))
        self._is_prepared = bool(state["step"] or self.verdict or state["rounds"])
        for name, part in self._stateful_parts().items():
            part.load_state_dict(state[name])
        restore_moments(self.optimiser, state["moments"])
        self.step, self.seconds = state["step"], state["seconds"]
        self._subset.load_state_dict(state)
        if len(self.held_out.rows):
            self.held_out.load_state_dict(state["held_out"])
            self._deal_labels()
        self._plan_steps(state["steps"])

    def _take_step(self) -> tuple[Tensor, Tensor, Tensor]:
        method = self.method
        ids = self._subset.batch(self.step)
        if isinstance(method, SemiSupervised) and method.include_labelled:
            ids = torch.cat([ids, self._labelled_batches[self.step]])
        step = self.step_on(ids)
        with self.autocast():
            plan = method.plan(step)
            labelled_logits, logits = step.forward(plan.labelled, plan.views, plan.mixing, plan.needed)

        loss = labelled_loss = cross_entropy(labelled_logits, plan.labels.detach()).mean()
        unlabelled_loss = used = torch.zeros_like(loss)
        if isinstance(method, SemiSupervised):
            weight = self.unlabelled_weight * fit_gate(labelled_logits, plan.labels, method.caution)
            losses = method.loss(logits, plan) * self._subset.weights[ids]
            if self.weigher:
                losses = losses * self.weigher(self._step_losses(logits.mean(0), weight * losses, labelled_loss))
            unlabelled_loss = losses.mean() + method.batch_loss(logits, plan, step)
            loss, used = loss + weight * unlabelled_loss, (weight * losses.detach() != 0).float().mean()

        for group in self.optimiser.param_groups:
            group["lr"] = self.schedule.learning_rate_at(self.step) * group.get("share", 1)
        self.optimiser.zero_grad()
        loss.backward()
        average_gradients(self.network)
        self._losses += loss.detach()
        self.optimiser.step()
        self.ema.update(self.step)
        with torch.no_grad():
            method.update(step, plan, logits.detach())
        return labelled_loss.detach(), unlabelled_loss.detach(), used

    def step_on(self, ids: Tensor) -> Step:
        labelled = self._labelled_batches[self.step]
        return Step(
            labelled=self.pool.batch(labelled),
            labels=functional.one_hot(self.labels[labelled], self.classes).float(),
            unlabelled=self.pool.batch(ids),
            active=self._subset.rows,
            network=self.network,
            teacher=self.ema.average,
            memory=self.memory,
            progress=self.step / self.schedule.steps,
            dropout_seed=derive_seed(self.seed, "dropout", self.step),
            run=sharded,
            guesses=self._guesses[self._places[ids]] if self.verdict else None,
        )

    def _step_losses(self, logits: Tensor, losses: Tensor, labelled_loss: Tensor) -> StepLosses:
        outer, rate = self._outer_batches[self.step], self.schedule.head_rate_at(self.step)
        return StepLosses(
            self.network, logits, losses, labelled_loss, rate, self.pool.batch(outer).weak(), self.labels[outer]
        )

    def _adopt(self, verdict: Any) -> None:
        self.verdict, self._is_prepared = Verdict.restore(verdict) if verdict else None, True
        if self.verdict:
            rows, self._places = self.verdict.rows.to(self.device), torch.full_like(self.labels, -1)
            self._places.scatter_reduce_(0, rows, torch.arange(len(rows), device=self.device), "amax")
            self._guesses = functional.pad(self.verdict.probabilities, (0, 0, 0, 1)).to(self.device)  # zeros at -1

    def _select_if_due(self) -> float:
        """Gives the seconds taken."""
        if (until := self._subset.begin_round(self.step, self.schedule.steps)) is None:
            return 0
        self._select(until)
        return self.rounds[-1].seconds

    def _select(self, until: int) -> None:
        started, visits = time.perf_counter(), (until - self.step) * self.schedule.unlabelled_batch_size
        with self._seeded("round"):
            rows, weights, repeats = map(self._agreed, self.selector.select(self.survey(visits)))
        self._subset.weights[rows] = 1 if weights is None else weights
        drawn = rows if repeats is None else rows.repeat_interleave(repeats)
        self._subset.replace(drawn, self.step)
        self.rounds.append(Round(self.step, rows.cpu(), drawn.cpu(), time.perf_counter() - started))

    def _plan_steps(self, steps: int) -> None:
        if steps != self.schedule.steps:
            self.schedule = replace(self.schedule, steps=steps)
        self._subset.round_starts = self.selector.round_starts(steps) if isinstance(self.method, SemiSupervised) else []
        # An average that reached back over much of a short run would be mostly untrained weights.
        self.ema.decay = min(self.schedule.ema_decay, max(0, 1 - 10 / steps))

    def _require_finite(self) -> None:
        weights = chain(self.network.parameters(), self.model.parameters(), [self._losses])
        if not torch.stack([values.isfinite().all() for values in weights]).all():
            raise Diverged

    def _agreed(self, values: Any) -> Any:
        return None if values is None else ranks.agreed(values).to(self.device)

    def _stateful_parts(self) -> dict[str, nn.Module]:
        parts = {"network": self.network, "average": self.model, "memory": self.memory}
        return parts | ({"weigher": self.weigher} if self.weigher else {})

    def _divide_rows(self, validation: Tensor) -> None:
        self.validation, self.unlabelled = validation, (self.labels < 0).nonzero()[:, 0]
        self.labelled = (self.labels.index_fill(0, validation, -1) >= 0).nonzero()[:, 0]
        if not len(self.labelled):
            raise InputError("No row is labelled. Give at least one row of each class its class number.")
        if (self.labels[validation] < 0).any():
            raise InputError("Every validation row needs a label.")
        if self.method.needs_pool and not len(self.unlabelled):
            raise InputError("No row is unlabelled. Mark some with -1, or use the method Supervised().")
        with self._seeded("held out"):
            rows = choose_held_out(self.labelled, self.labels, self.schedule.hold_out)
        self.held_out = HeldOut(rows, self.labels[rows])
        self._deal_labels()
        self._subset = Subset(self.unlabelled, len(self.pool), self.schedule.unlabelled_batch_size, self.seed)
        if not isinstance(self.method, SemiSupervised):
            self._subset.replace(self.unlabelled[:0], step=0)

    def _deal_labels(self) -> None:
        size, seen = self.schedule.batch_size, self.labelled[~torch.isin(self.labelled, self.unseen)]
        counts = self.labels[seen].bincount()[self.labels[seen]]
        drawn = seen.repeat_interleave(((counts.max() / counts) ** self.schedule.balance).round().long())
        self._labelled_batches = Batches(drawn, size, derive_seed(self.seed, "labelled"))
        self._outer_batches = Batches(self.unseen if len(self.unseen) else seen, size, derive_seed(self.seed, "outer"))

    def _check_held_out(self, progress: float) -> None:
        with self._seeded("check"):
            logits = ranks.agreed(predict_logits(self.model, self.pool, self.held_out.rows))
        self.held_out.check(logits, progress)
        self._deal_labels()

    def _share_done(self) -> float:
        """By the clock under a time limit, where one slow step can shorten the planned steps for a moment."""
        if self.schedule.minutes:
            return ranks.agreed(self.seconds / (60 * self.schedule.minutes))
        return self.step / self.schedule.steps

    def _fit_whitening(self) -> None:
        for layer in self.network.modules():
            if isinstance(layer, PatchWhitening) and not layer.is_fitted:
                rows = torch.cat([self._labelled_batches.rows, self._subset.rows])
                with self._seeded("whitening"):
                    count = WHITENING_VALUES // self.pool.fetch(rows[:1]).numel() + 1
                    layer.fit(self.pool.fetch(sample(rows, count)))

    def _start_state(self) -> None:
        self._fit_whitening()
        if ranks.count() > 1:
            self.network.load_state_dict(ranks.agreed(self.network.state_dict()))
        prefer_channels_last(self.network, self._try_network)
        self.optimiser = self.schedule.build_optimiser(self.network)
        self.ema = WeightEMA(self.network, self.schedule.ema_decay)
        self.memory: Any = self.method.start(self.labels.index_fill(0, self.unseen, -1), self.classes)
        self.memory.to(self.device)
        self.weigher = self._build_weigher()
        self._plan_steps(self.schedule.steps)

    def _build_weigher(self) -> nn.Module | None:
        with self._seeded("weigher"):
            weigher = self.selector.weigher(self.classes)
        if weigher and ranks.count() > 1:
            raise InputError(f"The selector {self.selector.name} runs in one process only. Launch it without torchrun.")
        return weigher and weigher.to(self.device)

    def _count_classes(self) -> int:
        if self.labels.shape != (len(self.pool),):
            raise InputError(
                f"The pool has {len(self.pool)} rows, but labels has the shape {tuple(self.labels.shape)}."
            )
        if not isinstance(logits := self._try_network(), Tensor):
            raise InputError(f"The network must return a tensor of logits, not {type(logits).__name__}.")
        classes = logits.shape[-1]
        if self.labels.max() >= classes:
            raise InputError(f"The network has {classes} outputs, too few for the label {int(self.labels.max())}.")
        return classes

    def _try_network(self) -> Tensor:
        with torch.no_grad(), evaluating(self.network), seeded(self.seed, self.device):
            return self.network(self.pool.fetch(self.labels.new_zeros(2)))

    def _as_pool(self, rows: Any) -> Pool:
        return (rows if isinstance(rows, Pool) else Pool(rows)).to(self.device)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            yield
        torch.clear_autocast_cache()  # within a caller's autocast, torch would keep these casts as the weights change

    def _seeded(self, purpose: str) -> Any:
        return seeded(derive_seed(self.seed, purpose, self.step), self.device)
