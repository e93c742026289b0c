"""The estimator."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from halflit.data import Dataset, Layout
from halflit.data.frames import detached
from halflit.data.label_checks import PLACEHOLDERS, refuse_placeholders
from halflit.data.labels import class_key, class_numbers
from halflit.encoders.vectors import Vectors
from halflit.errors import InputError, first_few
from halflit.methods import Method
from halflit.progress import WARNINGS, Listener
from halflit.recipes import Options
from halflit.runs import Model, Predictions, stages
from halflit.selectors import Selector
from halflit.support.hardware import choose_device
from halflit.support.memory import naming_exhaustion
from halflit.training import Trainer
from halflit.training.inference import torch_defaults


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
        columns: those of a DataFrame to learn from. By default all, but for ids and those that give the label away.
        missing_label: a label that marks unlabelled rows, beside blanks. "" says that none does.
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
        columns: Sequence[str] | None = None,
        missing_label: Any = None,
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
        self.columns = columns
        self.missing_label = missing_label
        self.device = device
        self.random_state = random_state

    @torch_defaults()
    @naming_exhaustion()
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        validation: tuple[Any, Any] | None = None,
        listener: Listener = WARNINGS,
        callback: Callable[[Trainer], None] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        resume: bool = True,
    ) -> Self:
        """X holds vectors, a table, texts, images, or paths of images or sounds.

        In y, None, NaN, "" or -1 marks an unlabelled row.
        `validation` is an (X, y) pair of clean labelled rows, which steer selection and are not trained on.
        `listener` hears progress and notices; by default, the grave ones are warnings.
        `callback` is given the trainer after every step.
        `checkpoint` is a file that training is saved to as it goes. With `resume`, it carries on from what is there.
        """
        dataset, path = self._dataset(X, y, validation, listener), Path(checkpoint) if checkpoint else None
        run = stages.fit(dataset, self.options(), listener, callback=callback, checkpoint=path, resume=resume)
        self.model_, self.classes_, self.summary_ = run.model, run.model.classes, run.summary
        self.assessment_, self.foreign_, self.unreadable_ = run.assessment, deepcopy(run.foreign), run.unreadable
        self.label_distributions_ = run.probabilities
        self.label_distributions_.flags.writeable = True  # the run is not kept
        self.transduction_ = self.classes_[np.where(run.labels >= 0, run.labels, run.predicted)]
        if self.unreadable_:
            self.transduction_ = self.transduction_.astype(object)
            self.transduction_[list(self.unreadable_)] = None
        self._note_features(X)
        return self

    @torch_defaults()
    @naming_exhaustion()
    def select(
        self, X: Any, y: Any, *, validation: tuple[Any, Any] | None = None, listener: Listener = WARNINGS
    ) -> np.ndarray:
        """The numbers of the unlabelled rows that are worth training on, in order of choice. It fits nothing.

        `budget`, by default 0.3, is their share of all the readable unlabelled rows.
        """
        return stages.select(self._dataset(X, y, validation, listener), self.options(), listener)

    @torch_defaults()
    @naming_exhaustion()
    def annotate(self, X: Any, *, listener: Listener = WARNINGS) -> Predictions:
        """Like `predict_proba`, but unreadable files are listed beside the probabilities instead of refused."""
        check_is_fitted(self)
        return self.model_.annotate(
            [X] if isinstance(X, Image.Image) else detached(X), choose_device(self.device), listener
        )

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
        check_is_fitted(self)
        classes, labels = class_numbers(detached(y), missing := self.model_.layout.missing_label)
        known = labels >= 0
        if not known.any():
            raise InputError("No row is labelled, so there is nothing to score.")
        predicted, places = np.unique(self.predict(X)[known], return_inverse=True)
        if missing is None and PLACEHOLDERS.isdisjoint(map(class_key, self.classes_)):
            refuse_placeholders(classes, labels)
        guesses, truths = (np.array(list(map(class_key, names))) for names in (predicted, classes))
        if set(truths).isdisjoint(map(class_key, self.classes_)):
            raise InputError(f"No label is among the model's classes, {first_few(map(repr, self.classes_.tolist()))}.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(guesses[places] == truths[labels[known]], weights=weights))

    def save(self, folder: str | PathLike[str]) -> None:
        check_is_fitted(self)
        self.model_.save(Path(folder))

    @classmethod
    def load(
        cls,
        folder: str | PathLike[str],
        device: str | torch.device | None = "auto",
        encoder: str | PathLike[str] | None = None,
    ) -> Self:
        """A classifier that predicts, from `save`'s folder or a run's. `encoder` is a copy of its pretrained model."""
        model = Model.load(Path(folder), str(encoder) if encoder else None)
        for embedder in model.encoder.embedders:
            embedder.checkpoint.folder  # noqa: B018 - it fails now, and not at the first request
        classifier = cls(network=model.architecture.name, device=device)
        classifier.model_, classifier.classes_ = model, model.classes
        return classifier

    def options(self) -> Options:
        """The parameters, as the stages of a fit take them."""
        named = {name: value for name in ("steps", "minutes", "budget") if (value := getattr(self, name)) is not None}
        settings, encoder = {**(self.settings or {}), **named}, str(self.encoder or "none")
        return Options(
            self.method, self.selector, encoder, self.finetune, self.network, settings, self.device, self._seed()
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _dataset(self, X: Any, y: Any, validation: Any, listener: Listener) -> Dataset:
        columns = None if self.columns is None else tuple(map(str, self.columns))
        layout = Layout(inputs=columns, missing_label=None if self.missing_label is None else str(self.missing_label))
        return Dataset.of(X, y, validation, layout, listener)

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
