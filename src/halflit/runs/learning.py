"""The stages from features to a trained network."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from halflit import ranks
from halflit.augment import DropTokens
from halflit.data import Dataset
from halflit.encoders import build_network
from halflit.methods import SemiSupervised
from halflit.progress import Listener
from halflit.recipes import Setup
from halflit.recipes.mirroring import mirror_keeps_classes
from halflit.runs.checkpoints import Checkpoint
from halflit.runs.features import Features
from halflit.support.interrupts import deferred_interrupts
from halflit.support.randomness import derive_seed, seeded
from halflit.training import NeighbourPool, Pool, Progress, Round, Trainer

CURVE_POINTS = 100
MIRRORED = (
    "The labelled images keep their classes in a mirror, so training mirrors them. --set mirror=false stops that."
)
NOT_MIRRORED = "A mirror may change the class of some images, so none is mirrored. If it cannot, add --set mirror=true."


class Log(NamedTuple):
    """What training did."""

    history: list[Progress]
    rounds: list[Round]
    steps: int
    seconds: float
    bf16: bool


def adapt(setup: Setup, dataset: Dataset, features: Features, listener: Listener) -> Setup:
    """To what only the encoded rows show."""
    recipe, (labels, validation) = setup.recipe, features.labels(dataset)
    if recipe.mirrored:
        keeps = mirror_keeps_classes(features.rows, labels.index_fill(0, validation, -1), setup.seed, setup.device)
        recipe = recipe.mirrored if keeps else replace(recipe, mirrored=None)
        listener.notice(MIRRORED if keeps else NOT_MIRRORED)
    if (labels >= 0).all() and isinstance(recipe.method, SemiSupervised):
        listener.notice("No row is unlabelled, so the model learns from the labelled rows alone.")
        recipe = recipe.without_pool()
    return replace(setup, recipe=recipe)


def build_trainer(setup: Setup, dataset: Dataset, features: Features) -> Trainer:
    recipe, (labels, validation) = setup.recipe, features.labels(dataset)
    with seeded(derive_seed(setup.seed, "weights")):
        network = build_network(features.encoder, recipe.architecture, len(dataset.classes))
    pool = Pool(features.rows, weak=recipe.weak, strong=recipe.strong)
    if isinstance(recipe.weak, DropTokens):  # views are embeddings, so that VAT can nudge them
        embed: Any = network.get_submodule("body").look_up
        pool = Pool(features.rows, weak=lambda tokens: recipe.weak(embed(tokens)), strong=recipe.strong)
    elif recipe.toward and recipe.toward.pull:
        pool = NeighbourPool(features.rows, recipe.toward, features.neighbours, weak=recipe.weak, strong=recipe.strong)
    parts: dict[str, Any] = {"method": recipe.method, "selector": recipe.selector, "schedule": recipe.schedule}
    return Trainer(network, pool, labels, validation=validation, seed=setup.seed, device=setup.device, **parts)


def train(
    trainer: Trainer,
    listener: Listener,
    callback: Callable[[Trainer], None] | None = None,
    checkpoint: Checkpoint | None = None,
    until: Callable[[int], int] = int,
) -> Log:
    """`until` gives the last step for a run's length. With a checkpoint, Ctrl-C and SIGTERM save first."""
    history = checkpoint.history() if checkpoint else []
    with deferred_interrupts() if checkpoint else nullcontext(bool) as was_interrupted:
        for progress in trainer if until(trainer.schedule.steps) else ():
            step, steps = progress.step, until(progress.steps)
            if step >= steps or not history or step - history[-1].step > steps // CURVE_POINTS:
                history.append(progress)
            if callback:
                callback(trainer)
            listener.advance("Training", step, max(step, steps))
            stops = bool(checkpoint) and ranks.anywhere(was_interrupted())
            if checkpoint and (stops or step >= steps or checkpoint.is_due(trainer.seconds)):
                checkpoint.save(trainer, history)
            if stops:
                ranks.anywhere(True)  # torchrun ends the other ranks once one exits, so wait for the save
                raise KeyboardInterrupt
            if step >= steps:
                break
    return Log(history, trainer.rounds, trainer.step, trainer.seconds, trainer.bf16)
