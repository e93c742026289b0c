"""Options that several commands take together. Typer has no such groups, so `with_groups` spells them out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any

import halflit
from halflit.cli import options
from halflit.support.settings import parse_assignments

if TYPE_CHECKING:
    from halflit.data import Layout
    from halflit.recipes import Options


@dataclass(frozen=True)
class ReadingOptions:
    label: options.Label = None
    id_column: options.Id = None
    columns: options.Columns = None
    decimal: options.Decimal = None
    missing_label: options.MissingLabel = None
    no_header: options.NoHeader = False
    media: options.Media = None

    def layout(self) -> "Layout":
        from halflit.data import Layout

        columns = options.split_names(self.columns) if self.columns else None
        return Layout(
            self.label, self.id_column, columns, self.missing_label, self.decimal, self.no_header or None, self.media
        )


@dataclass(frozen=True)
class LearningOptions:
    method: options.Method = "auto"
    selector: options.Selector = "auto"
    budget: options.Budget = None
    encoder: options.Encoder = "auto"
    finetune: options.Finetune = False
    network: options.Network = "auto"
    steps: options.Steps = None
    minutes: options.Minutes = None
    seed: options.Seed = 0
    device: options.Device = "auto"
    assignments: options.Set = None

    def chosen(self, **more: Any) -> "Options":
        parameters = vars(self) | more
        settings, seed = parse_assignments(parameters.pop("assignments") or []), parameters.pop("seed")
        return halflit.Classifier(**parameters, settings=settings, random_state=seed).options()


def with_groups(*, but: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A parameter of the type `ReadingOptions` or `LearningOptions` becomes its options, `but` for those named."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters: list[Parameter] = []
        groups: dict[str, tuple[type, list[str]]] = {}
        for name, parameter in signature(command).parameters.items():
            if (group := parameter.annotation) in (ReadingOptions, LearningOptions):
                members = [member for member in signature(group).parameters.values() if member.name not in but]
                groups[name] = group, [member.name for member in members]
                parameters += members
            else:
                parameters.append(parameter)

        @wraps(command)
        def spelt_out(**values: Any) -> None:
            for name, (group, members) in groups.items():
                values[name] = group(**{member: values.pop(member) for member in members})
            command(**values)

        parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
        spelt_out.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        spelt_out.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return spelt_out

    return decorate
