"""What tells one run from another."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from torch import Tensor

from halflit.errors import InputError, first_few


@dataclass(frozen=True)
class Fingerprint:
    settings: dict[str, Any]
    data: dict[str, Any] = field(default_factory=dict)  # a digest or a short list for each part, under a plural name

    def plain(self) -> dict[str, Any]:
        """As it is stored."""
        return json.loads(json.dumps(vars(self), default=str))

    def require_same(self, other: Mapping[str, Any], refusal: str) -> None:
        """Compares what both have. A setting that one lacks came with another setting, or with a new release."""
        data, settings = (_differences(other.get(part, {}), self.plain()[part]) for part in ("data", "settings"))
        changes = [f"the {name} differ" for name in data]
        changes += [f"{name} is {theirs} there and {own} here" for name, (theirs, own) in settings.items()]
        if changes:
            raise InputError(f"{refusal}: {first_few(changes, 5)}. Give the same data and settings.")


def digest(pieces: Iterable[Tensor]) -> str:
    hasher = sha256()
    for piece in pieces:
        hasher.update(piece.cpu().contiguous().numpy().data)
    return hasher.hexdigest()


def _differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {name: (theirs[name], value) for name, value in ours.items() if theirs.get(name, value) != value}
