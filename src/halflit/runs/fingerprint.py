"""What tells one run from another."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halflit import ranks
from halflit.data import Dataset
from halflit.errors import InputError, first_few
from halflit.recipes import Setup
from halflit.runs.checkpoints import Checkpoint
from halflit.runs.features import Features
from halflit.support.rows import pieces_of


def fingerprint(dataset: Dataset, setup: Setup, features: Features | None = None) -> dict[str, Any]:
    """The `settings`, and as `data` a digest or a short list for each part, under a plural name."""
    data = {"classes": dataset.classes.tolist(), "labels or their rows": digest([torch.tensor(dataset.labels)])}
    if features:
        labels, validation = features.labels(dataset)
        data |= {"inputs": digest(pieces_of(features.rows)), "validation labels": digest([labels[validation]])}
    return json.loads(json.dumps({"settings": setup.recipe.describe() | setup.asked, "data": data}, default=str))


def vouch(
    checkpoint: Checkpoint | None, dataset: Dataset, setup: Setup, features: Features | None = None
) -> Checkpoint | None:
    """Refuse other ranks or a checkpoint that are of another run. Gives the checkpoint with this run's fingerprint."""
    if not checkpoint and ranks.count() == 1:
        return None
    own = fingerprint(dataset, setup, features)
    require_same(own, ranks.agreed(own), "The first process of this job has another run")
    if checkpoint and checkpoint.found:
        require_same(own, checkpoint.found["fingerprint"], f"{checkpoint.path} is of another run")
    return checkpoint and replace(checkpoint, fingerprint=own)


def in_stored_order(dataset: Dataset, stored: Mapping[str, Any]) -> Dataset:
    """Before 0.4, a file's numbered classes were sorted as text."""
    if stored.get("data", {}).get("classes") != sorted(dataset.classes.tolist()):
        return dataset
    numbers = np.append(dataset.classes.argsort().argsort(), -1)
    checks = dataset.validation and (dataset.validation[0], numbers[dataset.validation[1]])
    return replace(dataset, classes=np.sort(dataset.classes), labels=numbers[dataset.labels], validation=checks)


def require_same(own: Mapping[str, Any], other: Mapping[str, Any], refusal: str) -> None:
    """Compares what both have. A setting that one lacks came with another setting, or with a new release."""
    data, settings = (other.get(part, {}) for part in ("data", "settings"))
    changes = [f"the {name} differ" for name, value in own["data"].items() if data.get(name, value) != value]
    changes += [
        f"{name} is {settings[name]} there and {value} here"
        for name, value in own["settings"].items()
        if settings.get(name, value) != value
    ]
    if changes:
        raise InputError(f"{refusal}: {first_few(changes, 5)}. Give the same data and settings.")


def digest(pieces: Iterable[Tensor]) -> str:
    hasher = sha256()
    for piece in pieces:
        hasher.update(piece.cpu().contiguous().numpy().data)
    return hasher.hexdigest()
