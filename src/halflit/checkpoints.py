"""The file that lets a run carry on."""

import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from halflit import ranks
from halflit.errors import InputError
from halflit.files import replacing
from halflit.fingerprint import Fingerprint
from halflit.packing import pack, unpack

FORMAT = 2
SECONDS, SHARE = 8.0, 0.015  # between saves: this time or this share of the run so far, whichever is longer


class Checkpoint:
    """Only the first rank touches the file, so machines need not share a disk."""

    def __init__(self, path: Path, *, resume: bool) -> None:
        found = read_checkpoint(path) if ranks.rank() == 0 and path.exists() else None  # refuses a stranger's file
        if found and not resume:
            path.unlink()
        self.path, self._saved, self._found = path, time.monotonic(), ranks.agreed(found if resume else None)

    def require(self, fingerprint: Fingerprint) -> None:
        """Refuse the checkpoint of another run."""
        if self._found:
            fingerprint.require_same(self._found["fingerprint"], f"{self.path} is of another run")

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        try:
            if self._found:
                load(self._found.pop("state"))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise _damaged(self.path, error) from error

    def is_due(self, run_seconds: float) -> bool:
        return time.monotonic() - self._saved > max(SECONDS, SHARE * run_seconds)

    def save(self, fingerprint: Fingerprint, state: dict[str, Any]) -> None:
        self._saved = time.monotonic()
        if ranks.rank() == 0:
            header = {"halflit": version("halflit"), "format": FORMAT, "fingerprint": fingerprint.plain()}
            with replacing(self.path) as scratch:
                scratch.write_bytes(pack(header | {"state": state}))


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        content = unpack(path.read_bytes())
        is_newer, content["fingerprint"] = content["format"] > FORMAT, dict(content["fingerprint"])
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error
    if is_newer:
        raise InputError(f"{path} has format {content['format']}, and this halflit reads up to {FORMAT}. Upgrade.")
    return content


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged, or is not halflit's checkpoint ({error!s:.100}). Move it to start again.")
