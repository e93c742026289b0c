"""One run of the estimator: from X and y to a trainer, and from the trainer to an account of the run."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from halflit import ranks
from halflit.assessment import Assessment, assess, diagnose
from halflit.auto import Recipe
from halflit.auto.mirroring import mirror_keeps_classes
from halflit.checkpoints import Checkpoint
from halflit.data.labels import class_numbers
from halflit.data.media import name_skipped, refuse_unreadable
from halflit.encoders import Encoding
from halflit.errors import InputError, first_few
from halflit.fingerprint import Fingerprint, digest
from halflit.guessers import Accuracy
from halflit.interrupts import deferred_interrupts
from halflit.methods import Guided, SemiSupervised
from halflit.progress import Listener
from halflit.randomness import derive_seed, seeded
from halflit.rows import collect, pieces_of
from halflit.selectors import RoundSelector
from halflit.selectors.adaptive import Screening
from halflit.selectors.discriminant import resemblance
from halflit.selectors.selector import sample, share_of
from halflit.training import Progress, Trainer

CURVE_POINTS = 100
MIRRORED = (
    "The labelled images keep their classes in a mirror, so training mirrors them. --set mirror=false stops that."
)
NOT_MIRRORED = "A mirror may change the class of some images, so none is mirrored. If it cannot, add --set mirror=true."


class Foreign(NamedTuple):
    rows: np.ndarray  # every readable unlabelled row of X, most suspect first
    scores: np.ndarray  # for each of those: 1 less its nearness to the labelled rows
    flagged: int  # how many of the first look foreign; 0 unless the evidence is clear


class Fitting:
    """Checks and encodes the data. The trainer's pool is X's readable rows, then any validation rows."""

    def __init__(
        self,
        classes: np.ndarray,
        labels: np.ndarray,
        validation: tuple[Any, Any] | None,
        encoding: Encoding,
        recipe: Recipe,
        seed: int,
        device: torch.device,
        listener: Listener,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        started, self.listener = time.perf_counter(), listener
        self.classes, self.labels, self.checkpoint = classes, labels, checkpoint
        self._asked = Fingerprint(
            recipe.describe() | {"seed": seed, "pretrained model": encoding.identity},
            {"classes": classes.tolist(), "labels or their rows": digest([torch.from_numpy(labels)])},
        )
        self._require_agreement(self._asked)  # before the encoding, which may take an hour
        self.encoder, self.encoded = encoding.fit(listener, device)
        unreadable = self.encoded.unreadable
        refuse_unreadable({row: reason for row, reason in unreadable.items() if self.labels[row] >= 0})
        name_skipped(unreadable, listener)
        self.readable = np.delete(np.arange(len(self.labels)), list(unreadable))

        rows, pool_labels = self.encoded.rows, torch.from_numpy(labels[self.readable])
        pieces = pieces_of(rows, self.readable)
        if validation is not None:
            more, answers = self._encode_validation(*validation, device)
            pieces, pool_labels = chain(pieces, more), torch.cat([pool_labels, answers])
        if unreadable or validation is not None:
            rows = collect(pieces)
        held_out = torch.arange(len(self.readable), len(rows))
        if recipe.mirrored:
            keeps = mirror_keeps_classes(rows, pool_labels.index_fill(0, held_out, -1), seed, device)
            recipe = recipe.mirrored if keeps else replace(recipe, mirrored=None)
            listener.notice(MIRRORED if keeps else NOT_MIRRORED)
        self.recipe = self._adapt_to_labels(recipe)
        self.trainer = self.recipe.trainer(self.encoder, rows, pool_labels, len(self.classes), seed, device, held_out)
        self.regime, self.history = encoding.regime, list[Progress]()
        self.resumed: dict[str, float] | None = None
        self.seconds = {"encoding": time.perf_counter() - started}
        if checkpoint or ranks.count() > 1:
            self._require_agreement(self.fingerprint)
        if checkpoint:
            checkpoint.restore(self._load)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        trainer = self.trainer
        more = {"inputs": pieces_of(trainer.pool.rows), "validation labels": [trainer.labels[trainer.validation]]}
        data = self._asked.data | {name: digest(parts) for name, parts in more.items()}
        return Fingerprint(self.recipe.describe() | self._asked.settings, data)

    def train(self, callback: Callable[[Trainer], None] | None = None, until: Callable[[int], int] = int) -> None:
        """`until` gives the last step for a run's length. With a checkpoint, Ctrl-C and SIGTERM save first."""
        trainer = self.trainer
        with deferred_interrupts() if self.checkpoint else nullcontext(None) as was_interrupted:
            for progress in trainer if until(trainer.schedule.steps) else ():
                step, steps = progress.step, until(progress.steps)
                if step >= steps or not self.history or step - self.history[-1].step > steps // CURVE_POINTS:
                    self.history.append(progress)
                if callback:
                    callback(trainer)
                self.listener.advance("Training", step, max(step, steps))
                if was_interrupted:
                    self._save_if_due(stop=ranks.anywhere(was_interrupted()))
                if step >= steps:
                    break
        self.seconds["training"] = trainer.seconds
        self.seconds["of_which_selection"] = sum(done.seconds for done in trainer.rounds)

    def choose(self, budget: float) -> np.ndarray:
        """Train as far as the selector's last round, and let it choose from the whole pool."""
        trainer, selector = self.trainer, self.trainer.selector
        if not len(trainer.unlabelled):
            raise InputError("No row is unlabelled, so there is nothing to select.")
        has_evidence = isinstance(trainer.method, SemiSupervised) and not isinstance(trainer.method, Guided)
        if not isinstance(selector, RoundSelector) or not has_evidence:
            raise InputError("Selecting needs a method such as mixmatch, and a selector other than all or ds3l.")
        self.train(until=lambda steps: selector.round_starts(steps)[-1])
        with seeded(derive_seed(trainer.seed, "choice"), trainer.device):
            candidates = sample(trainer.unlabelled, len(trainer.unlabelled))
            chosen = selector.choose(trainer.survey(), candidates, share_of(candidates, budget)).rows
        return self.readable[chosen.cpu().numpy()]

    def assess(self) -> Assessment:
        with seeded(derive_seed(self.trainer.seed, "assessment"), self.trainer.device):
            found = assess(self.trainer, on_vectors=self.regime == "vectors")
        return found._replace(checked=self.readable[found.checked])

    def foreign(self) -> Foreign:
        trainer = self.trainer
        if not len(trainer.unlabelled):
            return Foreign(np.zeros(0, int), np.zeros(0), 0)
        with seeded(derive_seed(trainer.seed, "foreign"), trainer.device):
            nearness = resemblance(trainer.survey(among=trainer.unlabelled))  # also the rows that were screened out
            scores = nearness.scores(trainer.unlabelled)
            share = nearness.native_share(scores)
        ranked, order = scores.sort(stable=True)
        rows = self.readable[trainer.unlabelled[order].cpu().numpy()]
        return Foreign(rows, 1 - ranked.cpu().double().numpy(), round((1 - share) * len(rows)))

    def warnings(self, predicted: np.ndarray) -> dict[str, str]:
        """A message for each fault that shows in the run, or in the `predicted` class of each row of X."""
        return diagnose(self.trainer, self.history, self.classes, predicted[self.readable])

    def summary(self, predicted: np.ndarray, assessment: Assessment, warnings: dict[str, str]) -> dict[str, Any]:
        """A round's class mix counts the rows drawn in one pass, by the final model's `predicted` classes."""
        trainer = self.trainer
        rounds = [
            {
                "step": done.step,
                "rows": len(done.rows),
                "seconds": done.seconds,
                "classes": self._tally(predicted[self.readable[done.drawn.numpy()]]),
            }
            for done in trainer.rounds
        ]
        screened = isinstance(trainer.selector, Screening) and bool(trainer.rounds)
        curves = ("step", "labelled_loss", "unlabelled_loss", "used")
        return {
            "accuracy": _interval(assessment.accuracy) | {"basis": assessment.basis, "leaves_out_foreign": screened},
            "labelled_only": _interval(assessment.labelled_only),
            "guessers": assessment.guessers,
            "fell_back": assessment.fell_back,
            "warnings": warnings,
            "settings": self.recipe.describe() | {"steps": trainer.step, "seed": trainer.seed},
            "encoders": [embedder.checkpoint.source for embedder in self.encoder.embedders],
            "hardware": {"device": str(trainer.device), "bf16": trainer.bf16, "threads": torch.get_num_threads()}
            | {"ranks": ranks.count()},
            "rows": {role: len(getattr(trainer, role)) for role in ("labelled", "unlabelled", "validation")},
            "labels": self._tally(self.labels[self.labels >= 0]),
            "seconds": self.seconds,
            "resumed": self.resumed,
            "fingerprint": self.fingerprint.plain() if self.checkpoint else None,
            "rounds": rounds,
            "curves": {name: [round(float(getattr(done, name)), 5) for done in self.history] for name in curves},
        }

    def _require_agreement(self, fingerprint: Fingerprint) -> None:
        fingerprint.require_same(ranks.agreed(fingerprint.plain()), "The first process of this job has another run")
        if self.checkpoint:
            self.checkpoint.require(fingerprint)

    def _save_if_due(self, *, stop: bool) -> None:
        trainer, checkpoint = self.trainer, self.checkpoint
        assert checkpoint
        if stop or trainer.step == trainer.schedule.steps or checkpoint.is_due(trainer.seconds):
            checkpoint.save(
                self.fingerprint, {"trainer": trainer.state_dict(), "history": list(map(vars, self.history))}
            )
        if stop:
            ranks.anywhere(True)  # torchrun ends the other ranks once one exits, so wait for the save
            raise KeyboardInterrupt

    def _load(self, state: dict[str, Any]) -> None:
        self.trainer.load_state_dict(state["trainer"])
        self.history = [Progress(**done) for done in state["history"]]
        self.resumed = {"step": self.trainer.step, "seconds": self.trainer.seconds}
        self.listener.notice(f"Resuming after step {self.trainer.step:,} of {self.trainer.schedule.steps:,}.")

    def _tally(self, numbers: np.ndarray) -> dict[str, int]:
        return dict(
            zip(map(str, self.classes), np.bincount(numbers, minlength=len(self.classes)).tolist(), strict=True)
        )

    def _adapt_to_labels(self, recipe: Recipe) -> Recipe:
        if lone := [name for name, count in self._tally(self.labels[self.labels >= 0]).items() if count == 1]:
            self.listener.notice(f"Only one label for {first_few(lone)}: expect weak results there, and label more.")
        if (self.labels[self.readable] >= 0).all() and isinstance(recipe.method, SemiSupervised):
            self.listener.notice("No row is unlabelled, so the model learns from the labelled rows alone.")
            return recipe.labelled_only()
        return recipe

    def _encode_validation(self, X: Any, y: Any, device: torch.device) -> tuple[Iterator[torch.Tensor], torch.Tensor]:
        classes, labels = checked_labels(X, y)
        numbers = {name: number for number, name in enumerate(self.classes.tolist())}
        known = first_few(map(repr, numbers))
        if unknown := [name for name in classes.tolist() if name not in numbers]:
            raise InputError(
                f"The validation labels {first_few(map(repr, unknown))} are not among the classes {known}."
            )
        rows, unreadable = self.encoder.encode(X, self.listener, device)
        refuse_unreadable(unreadable)
        return pieces_of(rows, np.flatnonzero(labels >= 0)), torch.tensor(
            [numbers[classes[label].item()] for label in labels[labels >= 0]]
        )


def _interval(accuracy: Accuracy | None) -> dict[str, Any]:
    return accuracy._asdict() if accuracy else dict.fromkeys(Accuracy._fields)


def _count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))


def checked_labels(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise InputError("Classifier requires y to be passed, but the target y is None.")
    classes, labels = class_numbers(y)
    if _count_rows(X) != len(labels):
        raise InputError(f"X has {_count_rows(X)} rows, but y has {len(labels)}. Mark unlabelled rows with None or -1.")
    if not len(classes):
        raise InputError("There are no labels. Label a few rows of each class.")
    return classes, labels
