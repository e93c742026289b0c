"""Texts or files to unit vectors, embedding only what the cache does not hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from halflit import ranks
from halflit.data.images import Levels
from halflit.data.media import PLURALS, File, Medium
from halflit.encoders.cache import Cache, cache_folder
from halflit.encoders.pretrained.audio import AudioTower
from halflit.encoders.pretrained.image import ImageTower
from halflit.encoders.pretrained.snapshot import Snapshot
from halflit.encoders.pretrained.text import TextTower
from halflit.encoders.pretrained.tower import Tower
from halflit.errors import InputError
from halflit.progress import Listener
from halflit.support.hardware import Precision, uses_bf16
from halflit.support.memory import in_halves

PREPROCESSING = 1  # raise this with any change to what a tower computes, so that older cache files go unused
MOST_PIXELS_A_SIDE, MOST_PIECES = 2048, 1000
TOWERS: dict[str, Any] = {"text": TextTower, "image": ImageTower, "audio": AudioTower}
KEYS_A_MESSAGE = 4096

Chunk = dict[bytes, np.ndarray]  # vectors by the hash of their content


@dataclass(frozen=True)
class Embedder:
    checkpoint: Snapshot
    medium: Medium
    size: int | None = None  # tokens, pixels a side or seconds; None is the model's own
    precision: Precision = "auto"
    pieces: int = 1  # of a text, at most
    levels: Levels = None  # of images
    stated_scaling: bool = False  # of images, as in a model of 0.2.0

    def __post_init__(self) -> None:
        if not 1 <= self.pieces <= MOST_PIECES:
            raise InputError(f"pieces must be from 1 to {MOST_PIECES:,}, not {self.pieces}.")
        if self.medium == "image" and self.size and not 0 < self.size <= MOST_PIXELS_A_SIDE:
            raise InputError(f"input_size must be from 1 to {MOST_PIXELS_A_SIDE:,} for images, not {self.size}.")

    @classmethod
    def restore(cls, description: dict[str, Any]) -> Self:
        embedder, snapshot = cls(**description), Snapshot(**description["checkpoint"])
        snapshot = replace(snapshot, files=snapshot.files and tuple(snapshot.files))  # JSON's lists cannot be hashed
        return replace(embedder, checkpoint=snapshot, levels=embedder.levels and tuple(embedder.levels))

    def new_tower(self, dtype: torch.dtype = torch.float32) -> Tower:
        with self._naming_failure():
            return TOWERS[self.medium](self.checkpoint, self.size, dtype, **self._own_options())

    def embed(
        self, items: Sequence[str | File | None], device: torch.device, listener: Listener
    ) -> tuple[np.ndarray, dict[int, str]]:
        """A vector for each item, with NaN where it is None or unreadable, and why each unreadable one is."""
        rows_of, unreadable = _group_by_content(items)
        bf16, vectors, distinct = uses_bf16(device, self.precision), np.zeros((len(items), 0), np.float32), len(rows_of)

        def fill(chunk: Chunk) -> None:
            nonlocal vectors
            for key, vector in chunk.items():
                vectors = vectors if vectors.size else np.full((len(items), len(vector)), np.nan, np.float32)
                vectors[rows_of.pop(key)] = vector

        own = sorted(self._own_options().items())
        name = sha256(repr((PREPROCESSING, self.checkpoint.digest, self.medium, self.size, bf16, *own)).encode())
        cache = Cache(name.hexdigest()[:24], listener)
        is_first = ranks.rank() == 0  # its cache serves all, so that machines cannot hold different vectors
        known = cache.get(list(rows_of) if is_first else [])
        for found in _pooled(iter(lambda: dict(islice(known, KEYS_A_MESSAGE)), {})):
            fill(found)
        new, cached = {key: items[rows[0]] for key, rows in rows_of.items()}, distinct - len(rows_of)
        failed: dict[bytes, Exception] = {}
        for made in _pooled(self._compute(new, failed, device, bf16, listener)):
            fill(next(_pooled(iter([cache.put(made) if is_first else {}]))))
        reasons = [(row, _failure(items[row], error)) for key, error in failed.items() for row in rows_of[key]]
        unreadable |= dict(chain.from_iterable(ranks.gathered(reasons)))
        listener.notice(
            f"Embedded {distinct - cached - len(rows_of):,} new {PLURALS[self.medium]} with {self.checkpoint.source}; "
            f"{cached:,} came from the cache in {cache_folder()}."
        )
        return vectors, dict(sorted(unreadable.items()))

    def _own_options(self) -> dict[str, Any]:
        names = ("pieces", "levels", "stated_scaling")
        return {name: getattr(self, name) for name in names if getattr(self, name) != getattr(Embedder, name)}

    @contextmanager
    def _naming_failure(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError, NotImplementedError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"The encoder {self.checkpoint.source} has an architecture that halflit cannot run on "
                f"{PLURALS[self.medium]} ({error!r:.150}). Choose another."
            ) from error

    def _compute(
        self,
        items: dict[bytes, Any],
        failed: dict[bytes, Exception],
        device: torch.device,
        bf16: bool,
        listener: Listener,
    ) -> Iterator[Chunk]:
        """This rank's share of the vectors. Items that cannot be read are added to `failed`.

        A vector's last bits depend on its chunk. Chunks count only readable items and are cached whole, so a pass
        that goes on after a kill forms the same chunks as an unbroken one.
        """
        keys = sorted(items, key=lambda key: -len(items[key])) if self.medium == "text" else list(items)
        if not (keys := keys[ranks.rank() :: ranks.count()]):
            return  # without importing transformers, which takes seconds
        tower, done, task = _shared_tower(self, device, bf16), 0, f"Embedding {PLURALS[self.medium]}"

        def readable() -> Iterator[tuple[bytes, torch.Tensor]]:
            prepared = chain.from_iterable(tower.prepared([items[key] for key in keys]))
            for key, inputs in zip(keys, prepared, strict=True):
                if isinstance(inputs, Exception):
                    failed[key] = inputs
                elif _has_changed(items[key], key):
                    failed[key] = ValueError("it changed while it was being read")
                else:
                    yield key, inputs

        stream = readable()
        while done + len(failed) < len(keys):
            if chunk := dict(islice(stream, tower.chunk)):
                with torch.inference_mode(), self._naming_failure():
                    vectors = in_halves(tower.embed, list(chunk.values()))
                if not vectors.isfinite().all():
                    raise InputError(f"The encoder {self.checkpoint.source} gave values that are not finite.")
                yield dict(zip(chunk, torch.nn.functional.normalize(vectors).cpu().numpy(), strict=True))
            done += len(chunk)
            listener.advance(task, done + len(failed), len(keys))


@lru_cache(maxsize=3)
def _shared_tower(embedder: Embedder, device: torch.device, bf16: bool) -> Tower:
    """Never trained, so that all estimators can use the one copy."""
    return embedder.new_tower(torch.bfloat16 if bf16 else torch.float32).to(device)


def _pooled(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Each is the next chunk of every rank together."""
    if ranks.count() == 1:
        yield from chunks
        return
    while True:
        own = next(chunks, {})
        parts = ranks.gathered(([key.hex() for key in own], torch.tensor(np.array(list(own.values())))))
        if not any(keys for keys, _ in parts):
            return
        yield {bytes.fromhex(key): row for keys, rows in parts for key, row in zip(keys, rows.numpy(), strict=True)}


def _key(item: str | File) -> bytes:
    return item.digest() if isinstance(item, File) else sha256(item.encode()).digest()


def _has_changed(item: str | File, key: bytes) -> bool:
    """Hours may pass between hashing a file and decoding it, and its vector must not be kept under another's key."""
    try:
        return isinstance(item, File) and isinstance(item.content, Path) and _key(item) != key
    except OSError:
        return True


def _group_by_content(items: Sequence[str | File | None]) -> tuple[dict[bytes, list[int]], dict[int, str]]:
    rows_of, unreadable = defaultdict(list), {}
    for row, item in enumerate(items):
        try:
            if item is not None:
                rows_of[_key(item)].append(row)
        except (OSError, ValueError) as error:
            unreadable[row] = _failure(item, error)
    return dict(rows_of), unreadable


def _failure(item: Any, error: Exception) -> str:
    assert isinstance(item, File)
    return item.failure(error)
