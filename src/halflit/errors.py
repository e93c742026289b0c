"""The errors that a user can cure."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the cure."""


class WrongType(InputError, TypeError):
    """Where scikit-learn's conventions ask for a `TypeError`."""


class OutOfMemory(InputError, MemoryError):
    pass


class Diverged(InputError):
    def __init__(
        self,
        message: str = "Training diverged. Lower the setting learning_rate or weight, and look for NaN in the inputs.",
    ) -> None:
        super().__init__(message)


def look_up(table: Mapping[str, T], name: str, kind: str) -> T:
    if name not in table:
        raise InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]


def first_few(items: Iterable[object], limit: int = 10) -> str:
    """A list for a message, cut short where it is long."""
    items = list(items)
    shown = ", ".join(str(item) for item in islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
