"""The estimator. The command line goes through it."""

import secrets
import time
from collections.abc import Callable, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from halflit.auto import Recipe, choose_recipe
from halflit.data import Layout
from halflit.data.images import name_skipped, refuse_unreadable
from halflit.data.labels import class_numbers
from halflit.encoders import Encoded, Pixels, Vectors, holds_images
from halflit.errors import InputError, first_few, look_up
from halflit.methods import Method, SemiSupervised
from halflit.model import Model, Predictions
from halflit.progress import SILENT, Listener
from halflit.selectors import Selector
from halflit.settings import reject_unknown
from halflit.training import Trainer
from halflit.training.hardware import choose_device


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns from a few labelled rows and many unlabelled ones.

    Args:
        method: a name in `halflit.methods.METHODS`, a `Method`, or "auto".
        selector: a name in `halflit.selectors.SELECTORS`, a `Selector`, or "auto".
        budget: the share of the pool that a selector keeps at a time. It shortens the default schedule in proportion.
        encoder: "auto" or "none". Both train on the rows themselves.
        network: a name in `halflit.networks.NETWORKS`, or "auto".
        steps: the number of optimiser steps.
        settings: any other setting by name, as with `--set`.
        device: a torch device, or "auto".
        random_state: the seed. None draws a new one.

    Attributes:
        classes_: the sorted classes.
        transduction_: a label for every row of X: its own if it had one, None if it was unreadable.
        label_distributions_: the model's probabilities for every row of X.
        unreadable_: by row number, the unlabelled files that were skipped and why.
        summary_: the settings, timings and selection rounds of the run.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        selector: str | Selector = "auto",
        *,
        budget: float | None = None,
        encoder: str | None = "auto",
        network: str = "auto",
        steps: int | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str | torch.device | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.selector = selector
        self.budget = budget
        self.encoder = encoder
        self.network = network
        self.steps = steps
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, listener: Listener = SILENT, callback: Callable[[Trainer], None] | None = None
    ) -> Self:
        """X holds vectors, images or image paths. In y, None, NaN, "" or -1 marks an unlabelled row.

        `listener` hears progress and notices. `callback` is given the trainer after every step.
        """
        started = time.perf_counter()
        classes, labels = class_numbers(y)
        _check_labels(X, classes, labels)
        recipe, device, seed = self._recipe(X, len(labels), listener), choose_device(self.device), self._seed()

        encoder, encoded = Pixels.fit(X, recipe.pixels, listener) if recipe.pixels else Vectors.fit(X, listener)
        usable = _usable_rows(encoded, labels, listener)
        recipe = _adapt_to_labels(recipe, classes, labels[usable], listener)
        encoded_at = time.perf_counter()

        rows = encoded.rows if usable.all() else encoded.rows[usable]
        trainer = recipe.trainer(rows, torch.from_numpy(labels[usable]), len(classes), seed, device)
        _train(trainer, listener, callback)
        trained_at = time.perf_counter()

        self._adopt(Model(classes, encoder, recipe.architecture, trainer.model, Layout()))
        self.label_distributions_, self.unreadable_ = self.model_.predict(encoded, device, listener)
        self.transduction_ = classes[np.where(labels >= 0, labels, self.label_distributions_.argmax(1))]
        if self.unreadable_:
            self.transduction_ = np.where(usable, self.transduction_, np.array(None))
        self.summary_ = {
            "settings": recipe.describe() | {"seed": seed},
            "hardware": {"device": str(device), "bf16": trainer.bf16, "threads": torch.get_num_threads()},
            "rows": {"labelled": len(trainer.labelled), "unlabelled": len(trainer.unlabelled)},
            "labels": dict(zip(map(str, classes), np.bincount(labels[labels >= 0]).tolist(), strict=True)),
            "seconds": {
                "encoding": encoded_at - started,
                "training": trained_at - encoded_at,
                "of_which_selection": sum(done.seconds for done in trainer.rounds),
                "predicting": time.perf_counter() - trained_at,
            },
            "rounds": [{"step": done.step, "rows": len(done.rows), "seconds": done.seconds} for done in trainer.rounds],
        }
        return self

    def annotate(self, X: Any, *, listener: Listener = SILENT) -> Predictions:
        """Like `predict_proba`, but unreadable files are listed beside the probabilities instead of refused."""
        check_is_fitted(self)
        device = choose_device(self.device)
        return self.model_.predict(self.model_.encoder.encode(X, listener), device, listener)

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities, unreadable = self.annotate(X)
        if unreadable:
            raise InputError(f"Cannot read {first_few(unreadable.values())}. `annotate` skips such files.")
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        numbers = self.predict_proba(X).argmax(1)
        return self.classes_[numbers]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows of X."""
        classes, labels = class_numbers(y)
        known = labels >= 0
        if not known.any():
            raise InputError("No row is labelled, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(self.predict(X)[known] == classes[labels[known]], weights=weights))

    def save(self, folder: str | PathLike[str]) -> None:
        check_is_fitted(self)
        self.model_.save(Path(folder))

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str | torch.device | None = "auto") -> Self:
        """A classifier that predicts, from `save`'s folder or a run's."""
        model = Model.load(Path(folder))
        classifier = cls(network=model.architecture.name, device=device)
        classifier._adopt(model)
        return classifier

    def given_settings(self) -> dict[str, Any]:
        """`settings`, with `steps` and `budget` where they are given."""
        named = {name: value for name, value in (("steps", self.steps), ("budget", self.budget)) if value is not None}
        return {**(self.settings or {}), **named}

    def _adopt(self, model: Model) -> None:
        self.model_, self.classes_ = model, model.classes

    def _recipe(self, X: Any, rows: int, listener: Listener) -> Recipe:
        look_up({"auto": None, "none": None}, self.encoder or "none", "encoder")
        settings, images = self.given_settings(), holds_images(X)
        recipe = choose_recipe(
            self.method, self.selector, self.network, settings, images=images, rows=rows, listener=listener
        )
        reject_unknown(settings, recipe.settings())
        return recipe

    def _seed(self) -> int:
        if self.random_state is None:
            return secrets.randbits(31)
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def _check_labels(X: Any, classes: np.ndarray, labels: np.ndarray) -> None:
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if rows != len(labels):
        raise InputError(f"X has {rows} rows, but y has {len(labels)}. Mark unlabelled rows with None or -1.")
    if not len(classes):
        raise InputError("There are no labels. Label a few rows of each class.")
    if len(classes) == 1:
        raise InputError(f"The labels hold only one class, {str(classes[0])!r}. Label rows of at least two.")


def _usable_rows(encoded: Encoded, labels: np.ndarray, listener: Listener) -> np.ndarray:
    refuse_unreadable({row: reason for row, reason in encoded.unreadable.items() if labels[row] >= 0})
    name_skipped(encoded.unreadable, listener)
    return ~np.isin(np.arange(len(labels)), list(encoded.unreadable))


def _adapt_to_labels(recipe: Recipe, classes: np.ndarray, labels: np.ndarray, listener: Listener) -> Recipe:
    if len(lone := classes[np.bincount(labels[labels >= 0]) == 1]):
        listener.notice(f"Only one label for {first_few(lone)}: expect weak results there, and label a few more.")
    if (labels >= 0).all() and isinstance(recipe.method, SemiSupervised):
        listener.notice("No row is unlabelled, so the model learns from the labelled rows alone.")
        return recipe.labelled_only()
    return recipe


def _train(trainer: Trainer, listener: Listener, callback: Callable[[Trainer], None] | None) -> None:
    for progress in trainer:
        if callback:
            callback(trainer)
        listener.advance("Training", progress.step, progress.steps)
    if not all(parameter.isfinite().all() for parameter in trainer.model.parameters()):
        raise InputError("Training diverged, so there is no model. Lower the settings learning_rate or weight.")
