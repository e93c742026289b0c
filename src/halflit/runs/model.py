"""A trained model, and the folder that it is saved as. docs/formats.md describes that."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from halflit.data import Layout
from halflit.encoders import ENCODERS, Encoder, build_network
from halflit.encoders.pretrained import Snapshot
from halflit.encoders.trainable import Trainable
from halflit.errors import Diverged, InputError
from halflit.networks import NETWORKS, Architecture
from halflit.progress import Listener, PartOf
from halflit.runs.model_limits import MOST_DESCRIPTION_BYTES, sizes_fit
from halflit.support.files import is_own_json, locked, replacing, write_json
from halflit.support.hardware import prefer_channels_last
from halflit.support.randomness import seeded
from halflit.support.settings import configure
from halflit.training import Pool
from halflit.training.inference import predict_probabilities, torch_defaults

FORMAT = 3
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
PENDING = "weights-{}.pending"  # new weights, by their hash, until they take the place of the old
PATIENCE = 60  # seconds to wait for another process's save
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError, SafetensorError)


class Predictions(NamedTuple):
    probabilities: np.ndarray  # (rows, classes); uniform where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason


@dataclass(frozen=True, eq=False)
class Model:
    classes: np.ndarray
    encoder: Encoder
    architecture: Architecture
    network: nn.Module
    layout: Layout  # of the table that it was trained on

    def predict(self, rows: torch.Tensor, device: torch.device, listener: Listener) -> np.ndarray:
        """Float64 probabilities for encoded rows."""
        probabilities = predict_probabilities(self.network.to(device), Pool(rows).to(device), listener).double().numpy()
        return probabilities / probabilities.sum(1, keepdims=True)

    def annotate(
        self, X: Any, device: torch.device, listener: Listener, watch: Callable[[Tensor], Any] = len
    ) -> Predictions:
        """From raw rows. Only the probabilities outlast an encoded piece of them, which `watch` is shown."""
        probabilities, unreadable = np.zeros(0), dict[int, str]()
        for place, total, rows, failures in self.encoder.stream(X, listener, device):
            if place.start == 0:
                probabilities = np.empty((total, len(self.classes)))
            probabilities[place] = self.predict(rows, device, PartOf(listener, place, total))
            unreadable |= failures
            watch(rows)
        probabilities[list(unreadable)] = 1 / len(self.classes)
        return Predictions(probabilities, unreadable)

    def save(self, folder: Path) -> None:
        with self.saving(folder):
            pass

    @contextmanager
    def saving(self, folder: Path) -> Iterator[None]:
        """The block runs once the files are on the disk. They take the place of the folder's model after it."""
        from safetensors.torch import save

        state = {name: value.cpu().contiguous().clone() for name, value in self.network.state_dict().items()}
        if not _is_finite(state):
            raise Diverged
        weights = save(state)
        digest = sha256(weights).hexdigest()
        description = {
            "halflit": version("halflit"),
            "format": FORMAT,
            "classes": self.classes.tolist(),
            "encoder": {"name": self.encoder.name, **asdict(self.encoder)},
            "network": {"name": self.architecture.name, **asdict(self.architecture)},
            "layout": asdict(self.layout),
            "weights_sha256": digest,
        }
        require_replaceable(folder)
        with locked(folder, PATIENCE):
            try:
                with replacing(folder / PENDING.format(digest)) as scratch:
                    scratch.write_bytes(weights)
                with replacing(folder / DESCRIPTION) as scratch:  # this one rename changes the model
                    write_json(scratch, description)
                    yield
            finally:
                _settle_weights(folder)

    @classmethod
    @torch_defaults()
    def load(cls, folder: Path, encoders: str | None = None) -> Self:
        """Open a model's folder, or the run's folder that holds it. `encoders` are copies of its pretrained ones."""
        given = folder
        folder = folder if (folder / DESCRIPTION).is_file() or not (folder / "model").is_dir() else folder / "model"
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder} holds no model. Give the --out folder of a finished `halflit fit`.")
        try:
            return cls._from_files(*_read_files(folder, given, encoders))
        except DAMAGE as error:
            reason = error if isinstance(error, InputError) else f"its files are damaged ({error!r:.200})."
            raise InputError(f"The model in {folder} cannot be opened: {reason}") from error

    @classmethod
    def _from_files(cls, description: dict[str, Any], weights: bytes) -> Self:
        from safetensors.torch import load

        state, classes = load(weights), description["classes"]
        if not _is_finite(state):
            raise InputError("its weights hold NaN or infinity. Train it again.")
        encoder = ENCODERS[description["encoder"].pop("name")].restore(description["encoder"])
        architecture = configure(NETWORKS[description["network"]["name"]], description["network"])
        if not sizes_fit(classes, encoder, architecture, state):
            raise InputError(f"{DESCRIPTION} is damaged: its sizes are too large, or are not those of its weights.")
        with seeded(0):  # building draws weights, which must not move the caller's generator
            network = build_network(encoder, architecture, len(classes))
        network.load_state_dict(state)
        needs_trial = isinstance(encoder, Trainable) and encoder.embedder.medium == "image"
        prefer_channels_last(network.eval(), lambda: needs_trial and network(torch.zeros(1, *encoder.shape)))
        return cls(np.array(classes), encoder, architecture, network, Layout(**description["layout"]))


def _is_finite(state: dict[str, Tensor]) -> bool:
    return all(value.isfinite().all() for value in state.values())


def _settle_weights(folder: Path) -> None:
    """Give the pending weights that the description names their lasting name, and remove any others."""
    description = (folder / DESCRIPTION).read_bytes() if (folder / DESCRIPTION).exists() else b""
    for path in folder.glob(PENDING.format("[0-9a-f]" * 64)):
        if path.stem[-64:].encode() in description:
            path.replace(folder / WEIGHTS)
        else:
            path.unlink()


def _read_files(folder: Path, root: Path, encoders: str | None) -> tuple[dict[str, Any], bytes]:
    """The description and the weights that it names, even while another process saves over them."""
    tried = None
    while (description := _read_description(_inside(folder / DESCRIPTION, root), encoders)) != tried:
        tried, digest = description, description["weights_sha256"]
        for name in (PENDING.format(digest), WEIGHTS) if re.fullmatch("[0-9a-f]{64}", digest) else ():
            with suppress(FileNotFoundError), _inside(folder / name, root).open("rb") as file:
                if file_digest(file, "sha256").hexdigest() == digest:
                    file.seek(0)
                    return description, file.read()
    raise InputError(f"{WEIGHTS} is missing, is damaged, or belongs to another model.")


def _inside(path: Path, root: Path) -> Path:
    if not path.resolve().is_relative_to(root.resolve()) or (path.exists() and not path.is_file()):
        raise InputError(f"{path.name} is not a plain file inside {root}. Copy the files that its links lead to.")
    return path


def _read_description(path: Path, encoders: str | None) -> dict[str, Any]:
    if path.stat().st_size > MOST_DESCRIPTION_BYTES:
        raise InputError(f"{DESCRIPTION} is damaged: it has over {MOST_DESCRIPTION_BYTES:,} bytes.")
    copies = {copy.digest: copy for copy in Snapshot.find_all(encoders)} if encoders else {}
    unused, content = dict(copies), path.read_bytes().replace(b"\r", b"")

    def relocate(record: dict[str, Any]) -> dict[str, Any]:
        if record.get("medium") == "image" and content.startswith(b'{\n  "halflit": "0.2.'):
            return record | {"stated_scaling": True}
        unused.pop(digest := record.get("digest", ""), None)
        return asdict(copies[digest]) if digest in copies else record

    description = json.loads(content, object_hook=relocate, parse_constant=_refuse_constant)
    if description["format"] > FORMAT:
        raise InputError(f"it has format {description['format']}, and this halflit reads up to {FORMAT}. Upgrade.")
    if description["format"] not in range(1, FORMAT + 1):
        raise InputError(f"{DESCRIPTION} is damaged: there is no format {description['format']}.")
    if unused:
        raise InputError(f"it was not trained with the files of {next(iter(unused.values())).source}.")
    return description


def _refuse_constant(name: str) -> None:
    raise InputError(f"{DESCRIPTION} is damaged: it holds {name}.")


def require_replaceable(folder: Path) -> None:
    """Refuse to save over files that halflit did not write."""
    taken = [path for path in (folder / DESCRIPTION, folder / WEIGHTS) if path.exists()]
    if folder.is_file() or (taken and not is_own_json(folder / DESCRIPTION)):
        raise InputError(f"halflit did not write {taken[0] if taken else folder}, and will not replace it.")
