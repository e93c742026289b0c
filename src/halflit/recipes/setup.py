"""The data and the options choose the encoder and the algorithm. A setting only configures what they chose."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import torch

from halflit import ranks
from halflit.data import Dataset
from halflit.encoders import EncoderChoice, choose_encoder
from halflit.errors import InputError
from halflit.methods import METHODS, Method
from halflit.networks import NETWORKS
from halflit.progress import SILENT, Listener
from halflit.recipes.recipe import Recipe, choose_recipe
from halflit.selectors import SELECTORS, Selector
from halflit.support.hardware import choose_device


@dataclass(frozen=True)
class Options:
    """What the user asked for, under the names of `Classifier`'s parameters."""

    method: str | Method = "auto"
    selector: str | Selector = "auto"
    encoder: str = "auto"
    finetune: bool = False
    network: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)
    device: str | torch.device | None = "auto"
    seed: int = 0


@dataclass(frozen=True)
class Setup:
    encoder: EncoderChoice
    recipe: Recipe
    asked: dict[str, Any]  # the recipe's description, before the rows themselves adapted it
    seed: int
    device: torch.device


def choose(dataset: Dataset, options: Options, listener: Listener = SILENT) -> Setup:
    device, encoder = choose_device(options.device), encoder_for(dataset, options, listener)
    recipe = recipe_for(dataset, options, encoder, listener)
    require_known(options.settings, recipe.settings(), dataset, options, encoder)
    names = (recipe if (dataset.labels < 0).any() else recipe.without_pool()).describe()
    sources = " and ".join(dict.fromkeys(snapshot.source for snapshot in encoder.snapshots)) or "none"
    listener.notice(
        "Method {method}, selector {selector}, network {network}".format_map(names)
        + f", encoder {sources}{' (fine-tuned)' * options.finetune}."
    )
    identity = " ".join(f"{snapshot.digest} {options.finetune}" for snapshot in encoder.snapshots)
    seed = ranks.agreed(options.seed)
    return Setup(encoder, recipe, recipe.describe() | {"seed": seed, "pretrained model": identity}, seed, device)


def encoder_for(dataset: Dataset, options: Options, listener: Listener = SILENT) -> EncoderChoice:
    """A convolutional network reads pixels, whether it is named or comes with the papers' preset."""
    network = NETWORKS.get(options.network)
    reads_pixels = (network and "pixels" in network.regimes) or options.settings.get("preset") == "paper"
    encoder = "none" if reads_pixels and options.encoder == "auto" and not options.finetune else options.encoder
    return choose_encoder(dataset, encoder, options.finetune, options.settings, listener)


def recipe_for(dataset: Dataset, options: Options, encoder: EncoderChoice, listener: Listener = SILENT) -> Recipe:
    return choose_recipe(
        *(options.method, options.selector, options.network, options.settings),
        regime=encoder.regime,
        rows=len(dataset.labels),
        encoding=encoder.settings,
        classes=len(dataset.classes),
        labels=int((dataset.labels >= 0).sum()),
        listener=listener,
    )


def require_known(
    settings: Iterable[str], valid: Collection[str], dataset: Dataset, options: Options, encoder: EncoderChoice
) -> None:
    for name in (name for name in settings if name not in valid):
        cures = " or ".join(islice(_options_with(name, dataset, options, encoder), 3))
        advice = f"It applies with {cures}" if cures else f"Its settings are: {', '.join(sorted(valid))}"
        raise InputError(f"This run has no setting {name!r}. {advice}.")


def _options_with(setting: str, dataset: Dataset, options: Options, encoder: EncoderChoice) -> Iterator[str]:
    """Each option that would give this run the setting, likeliest first."""
    methods = dict.fromkeys(["mixmatch", *(name for name in METHODS if name != "supervised")])
    changes: list[tuple[str, Any]] = [("method", name) for name in methods]
    changes += [*(("selector", name) for name in SELECTORS), *(("network", name) for name in NETWORKS)]
    changes += [("encoder", "none"), ("finetune", True)] if encoder.snapshots else []
    for option, value in changes:
        other = replace(options, **{option: value})
        with suppress(InputError):
            chosen = encoder_for(dataset, other) if option in ("encoder", "finetune") else encoder
            if setting in recipe_for(dataset, other, chosen).settings():
                yield f"--{option}" if value is True else f"--{option} {value}"
