"""From names and `NAME=VALUE` settings to the parts of a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from torch import Tensor

from halflit.augment import GaussianNoise, RandomWarp
from halflit.auto.presets import preset_for
from halflit.encoders import PixelSettings
from halflit.errors import InputError, look_up
from halflit.methods import METHODS, Method, SemiSupervised
from halflit.networks import NETWORKS, Architecture
from halflit.progress import Listener
from halflit.randomness import derive_seed, seeded
from halflit.selectors import SELECTORS, Selector, SubsetSelector
from halflit.settings import PositiveShare, Settings, configure, reject_unknown
from halflit.training import Pool, Schedule, Trainer

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Budget(Settings):
    """A budget shortens the schedule under any selector, so that controls take the same steps."""

    budget: PositiveShare = 1.0


@dataclass(frozen=True)
class Recipe:
    method: Method
    selector: Selector
    architecture: Architecture
    schedule: Schedule
    weak: RandomWarp | GaussianNoise
    pixels: PixelSettings | None

    @property
    def parts(self) -> list[Settings]:
        return [part for part in vars(self).values() if part is not None]

    def describe(self) -> dict[str, Any]:
        names = {"method": self.method.name, "selector": self.selector.name, "network": self.architecture.name}
        return names | {name: value for part in self.parts for name, value in asdict(part).items()}

    def trainer(self, rows: Tensor, labels: Tensor, classes: int, seed: int, device: Any) -> Trainer:
        with seeded(derive_seed(seed, "weights")):
            network = self.architecture.build(tuple(rows.shape[1:]), classes)
        return Trainer(
            network,
            Pool(rows, weak=self.weak),
            labels,
            method=self.method,
            selector=self.selector,
            schedule=self.schedule,
            seed=seed,
            device=device,
        )


def choose_recipe(
    method: str | Method,
    selector: str | Selector,
    network: str,
    settings: Mapping[str, Any],
    *,
    images: bool,
    rows: int,
    listener: Listener,
) -> Recipe:
    """A part given by name takes the regime's defaults; one given as an object keeps its own. `settings` win."""
    methods, selectors = {"auto": METHODS["mixmatch"]} | METHODS, {"auto": SELECTORS["all"]} | SELECTORS
    networks = {"auto": NETWORKS["cnn" if images else "mlp"]} | NETWORKS
    method_name = (look_up(methods, method, "method") if isinstance(method, str) else method).name
    values = preset_for(method_name, images=images, rows=rows) | dict(settings)

    def resolve(choice: str | S, table: Mapping[str, S], kind: str) -> S:
        if isinstance(choice, str):
            return configure(look_up(table, choice, kind), values)
        return configure(choice, settings)

    chosen_method, chosen_selector = resolve(method, methods, "method"), resolve(selector, selectors, "selector")
    architecture = resolve(network, networks, "network")
    if architecture.for_images != images:
        suitable = ", ".join(name for name, other in NETWORKS.items() if other.for_images == images)
        raise InputError(f"The network {network!r} cannot read {'images' if images else 'vectors'}. Use {suitable}.")
    if chosen_selector.name != "all" and selector != "auto" and not isinstance(chosen_method, SemiSupervised):
        listener.notice(f"The method {method_name} uses no unlabelled rows, so nothing is selected.")

    budget = chosen_selector if isinstance(chosen_selector, SubsetSelector) else configure(Budget(), settings)
    if "steps" not in settings and budget.budget < 1:
        full, values["steps"] = values["steps"], max(1, round(values["steps"] * budget.budget))
        listener.notice(
            f"A budget of {budget.budget:g} shortens the schedule from {full:,} to {values['steps']:,} steps."
        )

    recipe = Recipe(
        chosen_method,
        chosen_selector,
        architecture,
        configure(Schedule(), values),
        weak=configure(RandomWarp(), values) if images else configure(GaussianNoise(), values),
        pixels=configure(PixelSettings(), values) if images else None,
    )
    reject_unknown(settings, [*recipe.parts, budget])
    return recipe
