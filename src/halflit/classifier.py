"""The estimator. The command line goes through it."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from halflit import ranks
from halflit.auto.recipe import asks_for_scratch, choose_recipe
from halflit.checkpoints import Checkpoint
from halflit.data import Layout
from halflit.data.labels import class_numbers
from halflit.data.media import refuse_unreadable
from halflit.encoders import Encoding, choose_encoding
from halflit.encoders.encoded import Piece
from halflit.encoders.vectors import Vectors
from halflit.errors import InputError, first_few
from halflit.fingerprint import Fingerprint
from halflit.fitting import Fitting, checked_labels
from halflit.hardware import choose_device
from halflit.methods import Method
from halflit.model import Model, Predictions
from halflit.progress import SILENT, Listener, PartOf
from halflit.selectors import Selector, SubsetSelector
from halflit.settings import reject_unknown
from halflit.training import Trainer
from halflit.training.inference import outside_autocast

FIRST_LABELS = 1000


@contextmanager
def _torch_defaults() -> Iterator[None]:
    """The caller may be in inference mode or autocast, or have another default dtype."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), outside_autocast():
            yield
    finally:
        torch.set_default_dtype(dtype)


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns from a few labelled rows and many unlabelled ones.

    Args:
        method: a name in `halflit.methods.METHODS`, a `Method`, or "auto".
        selector: a name in `halflit.selectors.SELECTORS`, a `Selector`, or "auto".
        budget: the share of the pool that a selector keeps at a time. It shortens the default schedule in proportion.
        encoder: a pretrained model's hub name or folder; "none" to train from scratch; or "auto".
        finetune: whether the pretrained model trains too, for text and images.
        network: a name in `halflit.networks.NETWORKS`, or "auto".
        steps: the number of optimiser steps.
        minutes: in place of `steps`, the time that training may take.
        settings: any other setting by name, as with `--set`.
        device: a torch device, or "auto".
        random_state: the seed. None draws a new one.

    Attributes:
        classes_: the sorted classes.
        transduction_: a label for every row of X: its own if it had one, None if it was unreadable.
        label_distributions_: the model's probabilities for every row of X.
        unreadable_: by row number, the unlabelled files that were skipped and why.
        foreign_: the unlabelled `rows` from most to least suspect, their `scores`, and how many are `flagged`.
        assessment_: the estimated `accuracy` on the pool, the same for `labelled_only`, and what they rest on.
        summary_: those, and the settings, timings, curves, selection rounds and warnings of the run.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        selector: str | Selector = "auto",
        *,
        budget: float | None = None,
        encoder: str | PathLike[str] | None = "auto",
        finetune: bool = False,
        network: str = "auto",
        steps: int | None = None,
        minutes: float | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str | torch.device | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.selector = selector
        self.budget = budget
        self.encoder = encoder
        self.finetune = finetune
        self.network = network
        self.steps = steps
        self.minutes = minutes
        self.settings = settings
        self.device = device
        self.random_state = random_state

    @_torch_defaults()
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        validation: tuple[Any, Any] | None = None,
        listener: Listener = SILENT,
        callback: Callable[[Trainer], None] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        resume: bool = True,
    ) -> Self:
        """X holds vectors, a table, texts, images, or paths of images or sounds.

        In y, None, NaN, "" or -1 marks an unlabelled row.
        `validation` is an (X, y) pair of clean labelled rows, which steer selection and are not trained on.
        `listener` hears progress and notices. `callback` is given the trainer after every step.
        `checkpoint` is a file that training is saved to as it goes. With `resume`, it carries on from what is there.
        """
        run = self._start(X, y, validation, self.method, self.given_settings(), listener, checkpoint, resume)
        run.train(callback)

        started = time.perf_counter()
        self.assessment_ = run.assess()
        self._adopt(Model(run.classes, run.encoder, run.recipe.architecture, run.trainer.model, Layout()))
        self._note_features(X)
        self.label_distributions_, self.unreadable_ = self._predict(run.encoded.pieces(), listener)
        predicted = self.label_distributions_.argmax(1)
        self.transduction_ = run.classes[np.where(run.labels >= 0, run.labels, predicted)]
        if self.unreadable_:
            self.transduction_ = self.transduction_.astype(object)
            self.transduction_[list(self.unreadable_)] = None
        self.foreign_ = run.foreign()
        run.seconds["predicting"] = time.perf_counter() - started
        warnings = run.warnings(predicted)
        for message in warnings.values():
            listener.notice(message)
        self.summary_ = run.summary(predicted, self.assessment_, warnings)
        return self

    @_torch_defaults()
    def select(
        self, X: Any, y: Any, *, validation: tuple[Any, Any] | None = None, listener: Listener = SILENT
    ) -> np.ndarray:
        """The numbers of the unlabelled rows that are worth training on, in order of choice. It fits nothing.

        `budget`, by default 0.3, is their share of all the readable unlabelled rows.
        """
        settings = {"budget": getattr(self.selector, "budget", SubsetSelector.budget)} | self.given_settings()
        run = self._start(X, y, validation, "mixmatch" if self.method == "auto" else self.method, settings, listener)
        return run.choose(run.recipe.budget.budget)

    @_torch_defaults()
    def annotate(self, X: Any, *, listener: Listener = SILENT) -> Predictions:
        """Like `predict_proba`, but unreadable files are listed beside the probabilities instead of refused."""
        check_is_fitted(self)
        return self._predict(self.model_.encoder.stream(X, listener, choose_device(self.device)), listener)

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
    @_torch_defaults()
    def load(
        cls,
        folder: str | PathLike[str],
        device: str | torch.device | None = "auto",
        encoder: str | PathLike[str] | None = None,
    ) -> Self:
        """A classifier that predicts, from `save`'s folder or a run's. `encoder` is a copy of its pretrained model."""
        model = Model.load(Path(folder), str(encoder) if encoder else None)
        classifier = cls(network=model.architecture.name, device=device)
        classifier._adopt(model)
        return classifier

    def given_settings(self) -> dict[str, Any]:
        """`settings`, with `steps`, `minutes` and `budget` where they are given."""
        named = {name: value for name in ("steps", "minutes", "budget") if (value := getattr(self, name)) is not None}
        return {**(self.settings or {}), **named}

    @_torch_defaults()
    def fingerprint(self, X: Any, y: Any, *, validation: tuple[Any, Any] | None = None) -> Fingerprint:
        """The settings of the run that `fit` would start, and digests of its data."""
        return self._start(X, y, validation, self.method, self.given_settings(), SILENT).fingerprint

    def encoding(self, X: Any, listener: Listener = SILENT) -> Encoding:
        """How `fit` would encode X."""
        encoder, settings = str(self.encoder or "none"), self.given_settings()
        if encoder == "auto" and not self.finetune and asks_for_scratch(self.network, settings):
            encoder = "none"
        return choose_encoding(X, encoder, self.finetune, settings, listener)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _adopt(self, model: Model) -> None:
        self.model_, self.classes_ = model, model.classes

    def _predict(self, pieces: Iterable[Piece], listener: Listener) -> Predictions:
        """Only the probabilities outlast a piece."""
        probabilities, unreadable, device = np.zeros(0), dict[int, str](), choose_device(self.device)
        for place, total, rows, failures in pieces:
            if place.start == 0:
                probabilities = np.empty((total, len(self.classes_)))
            probabilities[place] = self.model_.predict(rows, device, PartOf(listener, place, total))
            unreadable |= failures
        probabilities[list(unreadable)] = 1 / len(self.classes_)
        return Predictions(probabilities, unreadable)

    def _start(
        self,
        X: Any,
        y: Any,
        validation: Any,
        method: str | Method,
        settings: dict[str, Any],
        listener: Listener,
        checkpoint: str | PathLike[str] | None = None,
        resume: bool = True,
    ) -> Fitting:
        classes, labels = checked_labels(X, y)
        if len(classes) == 1:
            raise InputError(f"The labels hold only one class, {str(classes[0])!r}. Label rows of at least two.")
        device, encoding = choose_device(self.device), self.encoding(X, listener)
        data: dict[str, Any] = {"regime": encoding.regime, "encoding": encoding.settings, "listener": listener}
        data["labels"] = np.count_nonzero(labels >= 0)
        recipe = choose_recipe(
            method, self.selector, self.network, settings, rows=len(labels), classes=len(classes), **data
        )
        reject_unknown(settings, recipe.settings())
        # Embedding may take an hour, so try the labelled files first.
        refuse_unreadable(encoding.try_files(np.flatnonzero(labels >= 0)[:FIRST_LABELS]))
        saved = Checkpoint(Path(checkpoint), resume=resume) if checkpoint else None
        return Fitting(
            classes, labels, validation, encoding, recipe, ranks.agreed(self._seed()), device, listener, saved
        )

    def _note_features(self, X: Any) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if isinstance(self.model_.encoder, Vectors) or hasattr(X, "columns"):
            self.n_features_in_ = len(X.columns) if hasattr(X, "columns") else self.model_.encoder.shape[0]
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)

    def _seed(self) -> int:
        if self.random_state is None:
            return secrets.randbits(31)
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))
