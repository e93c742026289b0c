"""Texts or files to unit vectors, embedding only what the cache does not hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, Self

import numpy as np
import torch

from halflit.cache import cache_folder, open_cache
from halflit.data.media import PLURALS, File, Medium
from halflit.errors import InputError
from halflit.hardware import Precision, uses_bf16
from halflit.pretrained.audio import AudioTower
from halflit.pretrained.checkpoint import Checkpoint
from halflit.pretrained.image import ImageTower
from halflit.pretrained.text import TextTower
from halflit.pretrained.tower import Tower
from halflit.progress import Listener

PREPROCESSING = 1  # raise this with any change to what a tower computes, so that older cache files go unused
TOWERS: dict[str, Any] = {"text": TextTower, "image": ImageTower, "audio": AudioTower}


@dataclass(frozen=True)
class Embedder:
    checkpoint: Checkpoint
    medium: Medium
    size: int | None = None  # tokens, pixels a side or seconds; None is the model's own
    precision: Precision = "auto"

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        return replace(cls(**description), checkpoint=Checkpoint(**description["checkpoint"]))

    def new_tower(self) -> Tower:
        return TOWERS[self.medium](self.checkpoint, self.size)

    def embed(
        self, items: Sequence[str | File | None], device: torch.device, listener: Listener
    ) -> tuple[np.ndarray, dict[int, str]]:
        """A vector for each item, with NaN where it is None or unreadable, and why each unreadable one is."""
        rows_of, unreadable = _group_by_content(items)
        bf16, vectors, distinct = uses_bf16(device, self.precision), np.zeros((len(items), 0), np.float32), len(rows_of)

        def fill(key: bytes, vector: np.ndarray) -> None:
            nonlocal vectors
            vectors = vectors if vectors.size else np.full((len(items), len(vector)), np.nan, np.float32)
            vectors[rows_of.pop(key)] = vector

        name = sha256(repr((PREPROCESSING, self.checkpoint.digest, self.medium, self.size, bf16)).encode())
        with open_cache(name.hexdigest()[:24]) as cache:
            for key, vector in cache.get(list(rows_of)):
                fill(key, vector)
            new, cached = {key: items[rows[0]] for key, rows in rows_of.items()}, distinct - len(rows_of)
            for made, failed in self._compute(new, device, bf16, listener):
                cache.put(list(made), np.array(list(made.values())))
                for key, vector in made.items():
                    fill(key, vector)
                for key, error in failed.items():
                    unreadable |= {row: _failure(items[row], error) for row in rows_of[key]}
        listener.notice(
            f"Embedded {distinct - cached - len(rows_of):,} new {PLURALS[self.medium]} with {self.checkpoint.source}; "
            f"{cached:,} came from the cache in {cache_folder()}."
        )
        return vectors, dict(sorted(unreadable.items()))

    def _compute(
        self, items: dict[bytes, Any], device: torch.device, bf16: bool, listener: Listener
    ) -> Iterator[tuple[dict[bytes, np.ndarray], dict[bytes, Exception]]]:
        if not items:
            return  # without importing transformers, which takes seconds
        keys = sorted(items, key=lambda key: -len(items[key])) if self.medium == "text" else list(items)
        tower, done = _shared_tower(self, device, bf16), 0
        for inputs in tower.prepared([items[key] for key in keys]):
            chunk = dict(zip(keys[done : (done := done + len(inputs))], inputs, strict=True))
            ready = {key: value for key, value in chunk.items() if isinstance(value, torch.Tensor)}
            with torch.inference_mode():
                vectors = tower.embed(list(ready.values())) if ready else torch.zeros(0, 1)
            if not vectors.isfinite().all():
                raise InputError(f"The encoder {self.checkpoint.source} gave values that are not finite.")
            made = dict(zip(ready, torch.nn.functional.normalize(vectors).cpu().numpy(), strict=True))
            yield made, {key: value for key, value in chunk.items() if isinstance(value, Exception)}
            listener.advance(f"Embedding {PLURALS[self.medium]}", done, len(keys))


@lru_cache(maxsize=3)
def _shared_tower(embedder: Embedder, device: torch.device, bf16: bool) -> Tower:
    """Never trained, so that all estimators can use the one copy."""
    tower = embedder.new_tower().to(device)
    tower.model.to(torch.bfloat16 if bf16 else torch.float32)
    return tower


def _group_by_content(items: Sequence[str | File | None]) -> tuple[dict[bytes, list[int]], dict[int, str]]:
    rows_of, unreadable = defaultdict(list), {}
    for row, item in enumerate(items):
        try:
            if item is not None:
                rows_of[sha256(item.read() if isinstance(item, File) else item.encode()).digest()].append(row)
        except (OSError, ValueError) as error:
            unreadable[row] = _failure(item, error)
    return dict(rows_of), unreadable


def _failure(item: Any, error: Exception) -> str:
    assert isinstance(item, File)
    return item.failure(error)
