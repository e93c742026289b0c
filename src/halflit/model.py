"""A trained model, and the folder that it is saved as."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import nn

from halflit.data import Layout
from halflit.encoders import ENCODERS, Encoder, build_network
from halflit.errors import InputError
from halflit.files import is_own_json, replacing, write_json
from halflit.hardware import prefer_channels_last
from halflit.networks import NETWORKS, Architecture
from halflit.pretrained import Checkpoint
from halflit.progress import Listener
from halflit.randomness import seeded
from halflit.settings import configure
from halflit.training import Pool
from halflit.training.inference import predict_probabilities

FORMAT = 2
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


class Predictions(NamedTuple):
    probabilities: np.ndarray  # (rows, classes); uniform where a row is unreadable
    unreadable: dict[int, str]  # by row number: the file's name and the reason


@dataclass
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

    def save(self, folder: Path) -> None:
        from safetensors.torch import save

        require_replaceable(folder)
        weights = save({name: value.cpu().contiguous().clone() for name, value in self.network.state_dict().items()})
        description = {
            "halflit": version("halflit"),
            "format": FORMAT,
            "classes": self.classes.tolist(),
            "encoder": {"name": self.encoder.name, **asdict(self.encoder)},
            "network": {"name": self.architecture.name, **asdict(self.architecture)},
            "layout": asdict(self.layout),
            "weights_sha256": sha256(weights).hexdigest(),
        }
        with replacing(folder / WEIGHTS) as scratch:
            scratch.write_bytes(weights)
            write_json(folder / DESCRIPTION, description)

    @classmethod
    def load(cls, folder: Path, encoders: str | None = None) -> Self:
        """Open a model's folder, or the run's folder that holds it. `encoders` are copies of its pretrained ones."""
        folder = folder if (folder / DESCRIPTION).is_file() or not (folder / "model").is_dir() else folder / "model"
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder} holds no model. Give the --out folder of a finished `halflit fit`.")
        try:
            return cls._from_files(_read_description(folder / DESCRIPTION, encoders), (folder / WEIGHTS).read_bytes())
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            reason = error if isinstance(error, InputError) else f"its files are damaged ({error!r:.200})."
            raise InputError(f"The model in {folder} cannot be opened: {reason}") from error

    @classmethod
    def _from_files(cls, description: dict[str, Any], weights: bytes) -> Self:
        from safetensors.torch import load

        if description["format"] > FORMAT:
            raise InputError(f"it has format {description['format']}, and this halflit reads up to {FORMAT}. Upgrade.")
        if sha256(weights).hexdigest() != description["weights_sha256"]:
            raise InputError(f"{WEIGHTS} is damaged, or belongs to another model.")
        classes = np.array(description["classes"])
        encoder = ENCODERS[description["encoder"].pop("name")].restore(description["encoder"])
        architecture = configure(NETWORKS[description["network"]["name"]], description["network"])
        with seeded(0):  # building draws weights, which must not move the caller's generator
            network = build_network(encoder, architecture, len(classes))
        network.load_state_dict(load(weights))
        prefer_channels_last(network.eval(), lambda: network(torch.zeros(1, *encoder.shape)))
        return cls(classes, encoder, architecture, network, Layout(**description["layout"]))


def _read_description(path: Path, encoders: str | None) -> dict[str, Any]:
    copies = {copy.digest: copy for copy in Checkpoint.find_all(encoders)} if encoders else {}
    unused = dict(copies)

    def relocate(record: dict[str, Any]) -> dict[str, Any]:
        unused.pop(digest := record.get("digest", ""), None)
        return asdict(copies[digest]) if digest in copies else record

    description = json.loads(path.read_bytes(), object_hook=relocate)
    if unused:
        raise InputError(f"it was not trained with the files of {next(iter(unused.values())).source}.")
    return description


def require_replaceable(folder: Path) -> None:
    """Refuse to save over files that halflit did not write."""
    taken = [path for path in (folder / DESCRIPTION, folder / WEIGHTS) if path.exists()]
    if folder.is_file() or (taken and not is_own_json(folder / DESCRIPTION)):
        raise InputError(f"halflit did not write {taken[0] if taken else folder}, and will not replace it.")
