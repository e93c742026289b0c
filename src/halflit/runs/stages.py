"""A fit, stage by stage."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from halflit.analysis.estimate import assess
from halflit.analysis.foreign import find_foreign
from halflit.analysis.overlap import trained_keys
from halflit.analysis.sample import sample_features
from halflit.analysis.warnings import diagnose
from halflit.data import Dataset
from halflit.errors import InputError
from halflit.methods import SemiSupervised
from halflit.progress import SILENT, Listener, PartOf
from halflit.recipes import Options, choose
from halflit.runs.checkpoints import Checkpoint
from halflit.runs.features import Features, encode
from halflit.runs.fingerprint import in_stored_order, vouch
from halflit.runs.learning import adapt, build_trainer, train
from halflit.runs.model import Model
from halflit.runs.run import Run
from halflit.runs.summary import summarise
from halflit.selectors import RoundSelector, SubsetSelector
from halflit.selectors.selector import sample, share_of
from halflit.support.randomness import derive_seed, seeded
from halflit.support.temporary import slices
from halflit.training import Trainer


def fit(
    dataset: Dataset,
    options: Options,
    listener: Listener = SILENT,
    *,
    features: Features | None = None,
    callback: Callable[[Trainer], None] | None = None,
    checkpoint: Path | None = None,
    resume: bool = True,
) -> Run:
    """`features` may be those of an earlier fit of the same rows, with any labels."""
    setup = choose(dataset, options, listener)
    saved = Checkpoint.open(checkpoint, resume=resume) if checkpoint else None
    dataset = in_stored_order(dataset, saved.found["fingerprint"]) if saved and saved.found else dataset
    vouch(saved, dataset, setup)  # before the encoding, which may take an hour
    features = features or encode(dataset, setup.encoder, setup.device, listener)
    setup = adapt(setup, dataset, features, listener)
    saved = vouch(saved, dataset, setup, features)

    trainer = build_trainer(setup, dataset, features)
    resumed = saved.restore(trainer, listener) if saved else None
    verdict = trainer.prepare(features.views)
    log = train(trainer, listener, callback, saved)

    started, readable, architecture = time.perf_counter(), features.readable, setup.recipe.architecture
    assessment, network = assess(trainer, verdict if setup.encoder.regime == "vectors" else None, readable)
    model = Model(dataset.classes, features.encoder, architecture, network, dataset.layout)
    probabilities = _predict(model, features, trainer, listener)
    foreign, sampled = find_foreign(trainer, readable), sample_features(trainer, architecture, readable)
    warnings = diagnose(trainer, log.history, dataset.classes, probabilities.argmax(1)[readable])
    for message in warnings.values():
        listener.warn(message)

    analysis = assessment, foreign, sampled, trained_keys(features.rows, dataset.labels[readable])
    run = Run(model, dataset.ids, dataset.labels, probabilities, features.unreadable, *analysis, {})
    more = {"warnings": warnings, "resumed": resumed, "fingerprint": saved and saved.fingerprint}
    return replace(run, summary=summarise(run, setup, features, log, time.perf_counter() - started) | more)


def select(dataset: Dataset, options: Options, listener: Listener = SILENT) -> np.ndarray:
    """Train as far as the selector's last round, and let it choose from the whole pool."""
    settings = {"budget": getattr(options.selector, "budget", SubsetSelector.budget), **options.settings}
    method = "mixmatch" if options.method == "auto" else options.method
    setup = choose(dataset, replace(options, method=method, settings=settings), listener)
    features = encode(dataset, setup.encoder, setup.device, listener)
    trainer = build_trainer(adapt(setup, dataset, features, listener), dataset, features)
    if not len(trainer.unlabelled):
        raise InputError("No row is unlabelled, so there is nothing to select.")
    selector, has_loss = trainer.selector, isinstance(trainer.method, SemiSupervised)
    if not (has_loss and isinstance(selector, RoundSelector) and selector.rounds):
        raise InputError("Selecting needs a method such as mixmatch, and a selector other than all or ds3l.")
    trainer.prepare(features.views)
    train(trainer, listener, until=lambda steps: selector.round_starts(steps)[-1])
    with seeded(derive_seed(trainer.seed, "choice"), trainer.device):
        candidates = sample(trainer.unlabelled, len(trainer.unlabelled))
        chosen = selector.choose(trainer.survey(), candidates, share_of(candidates, setup.recipe.budget.budget)).rows
    return features.readable[chosen.cpu().numpy()]


def _predict(model: Model, features: Features, trainer: Trainer, listener: Listener) -> np.ndarray:
    count, classes = len(features.readable), len(model.classes)
    probabilities = np.full((count + len(features.unreadable), classes), 1 / classes)
    for place in slices(count, features.rows.shape[1:]):
        rows, part = features.rows[place], PartOf(listener, place, count)
        probabilities[features.readable[place]] = model.predict(rows, trainer.device, part)
    return probabilities
