"""The file that lets a run carry on."""

import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from halflit import ranks
from halflit.errors import InputError
from halflit.progress import Listener
from halflit.support.files import replacing
from halflit.support.packing import pack, unpack
from halflit.training import Progress, Trainer

FORMAT = 2
SECONDS, SHARE = 8.0, 0.015  # between saves: this time or this share of the run so far, whichever is longer


@dataclass
class Checkpoint:
    """Only the first rank touches the file, so machines need not share a disk."""

    path: Path
    found: dict[str, Any] | None  # what an earlier run left there
    fingerprint: dict[str, Any] | None = None  # of this run
    saved_at: float = field(default_factory=time.monotonic)

    @classmethod
    def open(cls, path: Path, *, resume: bool) -> Self:
        found = read_checkpoint(path) if ranks.rank() == 0 and path.exists() else None  # refuses a stranger's file
        if found and not resume:
            path.unlink()
        return cls(path, ranks.agreed(found if resume else None))

    def restore(self, trainer: Trainer, listener: Listener) -> dict[str, float] | None:
        """Says how far the earlier run had come."""
        if not self.found:
            return None
        try:
            trainer.load_state_dict(self.found["state"].pop("trainer"))
            self.history()
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise _damaged(self.path, error) from error
        listener.notice(f"Resuming after step {trainer.step:,} of {trainer.schedule.steps:,}.")
        return {"step": trainer.step, "seconds": trainer.seconds}

    def history(self) -> list[Progress]:
        return [Progress(**done) for done in self.found["state"]["history"]] if self.found else []

    def is_due(self, run_seconds: float) -> bool:
        return time.monotonic() - self.saved_at > max(SECONDS, SHARE * run_seconds)

    def save(self, trainer: Trainer, history: list[Progress]) -> None:
        self.saved_at, state = time.monotonic(), {"trainer": trainer.state_dict(), "history": list(map(vars, history))}
        if ranks.rank() == 0:
            header = {"halflit": version("halflit"), "format": FORMAT, "fingerprint": self.fingerprint}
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
    if content["format"] == 1:  # RETRIEVE's step was then a mean, so its factor means something else now
        content["fingerprint"].get("settings", {}).pop("look_ahead", None)
    return content


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged, or is not halflit's checkpoint ({error!s:.100}). Move it to start again.")
