"""Settings are small frozen dataclasses, owned by the part that uses them and checked on creation."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from halflit.errors import InputError


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]


def _number(wording: str, holds: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(wording, lambda value: isinstance(value, kind) and not isinstance(value, bool) and holds(value))


Count = Annotated[int, _number("a whole number from 1", lambda value: value >= 1, Integral)]
Whole = Annotated[int, _number("a whole number from 0", lambda value: value >= 0, Integral)]
Positive = Annotated[float, _number("a number above 0", lambda value: 0 < value < math.inf)]
NonNegative = Annotated[float, _number("a number from 0", lambda value: 0 <= value < math.inf)]
Share = Annotated[float, _number("a number from 0 to 1", lambda value: 0 <= value <= 1)]
PositiveShare = Annotated[float, _number("a number above 0 and at most 1", lambda value: 0 < value <= 1)]
Fraction = Annotated[float, _number("a number from 0 to just under 1", lambda value: 0 <= value < 1)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for name, hint in _hints(self).items():
            value, rule = getattr(self, name), _rule(hint)
            if rule and not rule.holds(value):
                raise InputError(f"{name} must be {rule.wording}, not {value!r}.")

    def in_effect(self) -> dict[str, Any]:
        return asdict(self)


S = TypeVar("S", bound=Settings)


def configure(part: S, values: Mapping[str, Any]) -> S:
    """A copy of `part` with those of `values` that it owns. Text is read as the setting's type."""
    hints, copied = _hints(part), copy(part)  # `replace` would call a subclass's own constructor
    vars(copied).update({name: _parse(value, hints[name]) for name, value in values.items() if name in hints})
    copied.__post_init__()
    return copied


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"A setting is given as NAME=VALUE, not {assignment!r}.")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


def _hints(part: Settings) -> dict[str, Any]:
    hints = get_type_hints(type(part), include_extras=True)
    return {field.name: hints[field.name] for field in fields(part)}


def _rule(hint: Any) -> Rule | None:
    if hint is bool:
        return Rule("true or false", lambda value: value in (True, False))
    if get_origin(hint) is Literal:
        return Rule(f"one of {', '.join(get_args(hint))}", lambda value: value in get_args(hint))
    return next((extra for extra in get_args(hint) if isinstance(extra, Rule)), None)


def _parse(value: Any, hint: Any) -> Any:
    """Text that does not parse is returned as it is, for the setting's rule to refuse."""
    kind = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    if isinstance(value, str) and kind is bool:
        return {"true": True, "false": False, "1": True, "0": False}.get(value.lower(), value)
    if isinstance(value, str) and kind in (int, float):
        with suppress(ValueError):
            return kind(value)
    return value
