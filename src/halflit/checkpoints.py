"""The file that lets a run carry on, and the account of its data and settings that guards it."""

import time
from collections.abc import Callable, Mapping
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import Tensor

from halflit import ranks
from halflit.errors import InputError, first_few
from halflit.files import replacing
from halflit.packing import pack, unpack

FORMAT = 1
SECONDS, SHARE = 8.0, 0.015  # between saves: this time or this share of the run, whichever is longer

Fingerprint = dict[str, dict[str, Any]]  # "settings" and "data", each by name


class Checkpoint:
    """Only the first rank touches the file, so machines need not share a disk."""

    def __init__(self, path: Path) -> None:
        self.path, self._saved = path, time.monotonic()
        self.found: dict[str, Any] | None = ranks.agreed(self._read() if ranks.rank() == 0 and path.exists() else None)

    def require(self, fingerprint: Fingerprint) -> None:
        """Refuse a checkpoint of another run."""
        if self.found:
            require_same(self.found["fingerprint"], fingerprint, f"The run in {self.path.parent} cannot be resumed")

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        try:
            if self.found:
                load(self.found.pop("state"))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise self._damaged(error) from error
        self._saved = time.monotonic()

    def is_due(self, run_seconds: float) -> bool:
        return time.monotonic() - self._saved > max(SECONDS, SHARE * run_seconds)

    def save(self, fingerprint: Fingerprint, state: dict[str, Any]) -> None:
        self._saved = time.monotonic()
        if ranks.rank() == 0:
            content = {"halflit": version("halflit"), "format": FORMAT, "fingerprint": fingerprint, "state": state}
            with replacing(self.path) as scratch:
                scratch.write_bytes(pack(content))

    def _read(self) -> dict[str, Any]:
        try:
            content = unpack(self.path.read_bytes())
            is_newer = content["format"] > FORMAT
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise self._damaged(error) from error
        if is_newer:
            raise InputError(f"{self.path} has format {content['format']}, and this halflit reads {FORMAT}. Upgrade.")
        return content

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"The checkpoint {self.path} is damaged ({error!s:.100}). Remove it to start again.")


def digest(values: Tensor) -> str:
    hasher = sha256(repr(tuple(values.shape)).encode())
    for part in values.split(4096):
        hasher.update(part.contiguous().numpy())
    return hasher.hexdigest()


def require_same(earlier: Fingerprint, present: Fingerprint, refusal: str) -> None:
    """Compares the parts that `present` has. A setting that one side lacks came with another, or with a new release."""
    before, now = earlier["settings"], present["settings"]
    changes = [f"{name} was {before[name]} and is now {now[name]}" for name in _differing(before, now)]
    changes += [f"the {name} differ" for name in _differing(earlier["data"], present.get("data", {}))]
    if changes:
        raise InputError(f"{refusal}: {first_few(changes)}. Give the same data and settings.")


def _differing(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [name for name in now if before.get(name, now[name]) != now[name]]
