"""From names and `NAME=VALUE` settings to the parts of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from halflit import augment
from halflit.augment import TowardNeighbours
from halflit.errors import InputError, look_up
from halflit.methods import METHODS, Method, SemiSupervised, Supervised
from halflit.networks import NETWORKS, Architecture, Regime, WhitenedCNN
from halflit.progress import SILENT, Listener
from halflit.recipes.from_scratch import scratch_defaults
from halflit.recipes.presets import AUTO_SELECTOR, Preset
from halflit.selectors import SELECTORS, Selector, SubsetSelector
from halflit.support.settings import PositiveShare, Settings, configure
from halflit.training import Schedule

S = TypeVar("S", bound=Settings)

PROBED_STEPS, PROBED_SECONDS = 300, 6  # a shorter run is not worth trying the mirror for

VIEWS: dict[Regime, tuple[Settings, Settings]] = {  # weak and strong
    "vectors": (augment.GaussianNoise(), augment.SwapNoise()),
    "pixels": (augment.RandomWarp(), augment.RandAugment()),
    "photos": (augment.RandomWarp(), augment.RandAugment()),
    "sounds": (augment.WarpSound(), augment.SpecAugment()),
    "tokens": (augment.DropTokens(), augment.DropSpan()),
}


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
    budget: Budget
    preset: Preset
    weak: Any
    strong: Any
    toward: TowardNeighbours | None
    encoding: tuple[Settings, ...]
    mirrored: "Recipe | None" = None  # takes its place if the labelled images keep their classes in a mirror

    def settings(self) -> dict[str, Any]:
        """Every setting that has an effect on this run."""
        own = (
            vars(self)
            | {"encoding": None, "mirrored": None}
            | ({} if self.method.uses_strong_views else {"strong": None})
        )
        parts = [*own.values(), *self.encoding]
        return {name: value for part in parts if part for name, value in part.in_effect().items()}

    def describe(self) -> dict[str, Any]:
        """The names and settings, less those that wait for the mirror to be tried."""
        names = {"method": self.method.name, "selector": self.selector.name, "network": self.architecture.name}
        settings, mirrored = self.settings(), (self.mirrored or self).settings()
        return names | {name: value for name, value in settings.items() if mirrored[name] == value}

    def without_pool(self) -> Self:
        return self.labelled_only() if self.method.needs_pool else replace(self, selector=Selector())

    def labelled_only(self) -> Self:
        mirrored = self.mirrored and self.mirrored.labelled_only()
        return replace(self, method=Supervised(), selector=Selector(), toward=None, mirrored=mirrored)


def _automatic(preset: Preset, network: str, regime: Regime) -> str:
    if regime == "vectors":
        return "committee"
    if preset.preset == "paper":
        return "mixmatch"
    return "fast-mixmatch" if network == WhitenedCNN.name else "anchored-mixmatch" if regime == "pixels" else "mixmatch"


def choose_recipe(
    method: str | Method,
    selector: str | Selector,
    network: str,
    settings: Mapping[str, Any],
    *,
    regime: Regime,
    rows: int,
    encoding: tuple[Settings, ...] = (),
    classes: int = 10,
    labels: int = 0,
    listener: Listener = SILENT,
) -> Recipe:
    """A part given by name takes the regime's defaults; one given as an object keeps its own. `settings` win."""
    preset = configure(Preset(), settings)
    selector = "all" if (preset.preset, selector) == ("paper", "auto") else selector  # the papers use the whole pool
    networks = {"auto": NETWORKS[preset.network(regime)]} | NETWORKS
    network_name = look_up(networks, network, "network").name
    methods = {"auto": METHODS[_automatic(preset, network_name, regime)]} | METHODS
    method_name = (look_up(methods, method, "method") if isinstance(method, str) else method).name
    is_fast = network_name == WhitenedCNN.name and preset.preset == "default"
    if is_fast:
        values = scratch_defaults(rows, labels, settings) | dict(settings)
    else:
        values = preset.values(method_name, regime=regime, rows=rows, labels=labels, classes=classes) | dict(settings)

    def resolve(choice: str | S, table: Mapping[str, S], kind: str) -> S:
        if isinstance(choice, str):
            return configure(look_up(table, choice, kind), values)
        return configure(choice, settings)

    chosen_method, chosen_selector = resolve(method, methods, "method"), resolve(selector, SELECTORS, "selector")
    if isinstance(method, str) and "weight" not in settings and preset.preset == "default":
        chosen_method = chosen_method.for_classes(classes)
    if selector == "auto":
        chosen_selector = configure(chosen_selector, AUTO_SELECTOR.get(method_name, {}))
    uses_pool = isinstance(chosen_method, SemiSupervised)
    if selector not in ("auto", "all") and not uses_pool:
        listener.notice(f"The method {method_name} uses no unlabelled rows, so nothing is selected.")

    architecture = resolve(network, networks, "network")
    if regime not in architecture.regimes:
        suitable = ", ".join(name for name, other in NETWORKS.items() if regime in other.regimes)
        raise InputError(f"The network {network!r} cannot read {regime}. Use {suitable}.")

    if regime == "sounds" and getattr(architecture, "mirror", False):
        raise InputError("A sound has no mirror image. Leave out the setting 'mirror'.")

    subset = chosen_selector.budget if isinstance(chosen_selector, SubsetSelector) else 1.0
    budget = configure(Budget(budget=subset), settings)
    if "minutes" in settings and ("steps" in settings) == (configure(Schedule(), settings).minutes > 0):
        raise InputError("Give the run's length either in steps, or in minutes above 0.")
    if settings.keys().isdisjoint({"steps", "minutes"}) and budget.budget < 1:
        full, shorter = values["steps"], {"steps": max(1, round(values["steps"] * budget.budget))}
        if is_fast:  # some defaults follow from the steps
            values = scratch_defaults(rows, labels, {**settings, **shorter}) | dict(settings)
            chosen_method = configure(
                chosen_method, {"strong_labels": values["strong_labels"]} if isinstance(method, str) else {}
            )
        values |= shorter
        listener.notice(
            f"A budget of {budget.budget:g} shortens the schedule from {full:,} to {values['steps']:,} steps."
        )

    schedule = configure(Schedule(), values)
    if isinstance(method, str) and labels and not schedule.minutes and not is_fast:
        eased = preset.eased(method_name, regime=regime, passes=schedule.steps * schedule.batch_size / labels)
        chosen_method, values = configure(chosen_method, eased | dict(settings)), eased | values

    is_long = schedule.minutes * 60 >= PROBED_SECONDS if schedule.minutes else schedule.steps >= PROBED_STEPS
    mirrored = None
    if is_fast and is_long and regime == "pixels" and "mirror" not in settings:
        data: dict[str, Any] = {"regime": regime, "rows": rows, "encoding": encoding, "classes": classes}
        mirrored = choose_recipe(method, selector, network, {**settings, "mirror": True}, labels=labels, **data)
    return Recipe(
        chosen_method,
        chosen_selector,
        architecture,
        schedule,
        budget,
        preset,
        weak=configure(VIEWS[regime][0], values),
        strong=configure(VIEWS[regime][1], values),
        toward=configure(TowardNeighbours(), values) if uses_pool and regime == "vectors" else None,
        encoding=encoding,
        mirrored=mirrored,
    )
