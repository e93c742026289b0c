"""From a data set and `--encoder` to a way of encoding it. Nothing is trained or embedded yet."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from halflit.data import Dataset
from halflit.data.audio import durations
from halflit.data.column import Column, columns_of
from halflit.data.frames import NAMELESS, as_frame, is_image_array, nameless, sample_of
from halflit.data.images import decode, have_pages, levels_of
from halflit.data.kinds import UNUSED, Kind, as_files, kind_of, kinds_of
from halflit.data.limits import SECONDS_HEARD
from halflit.data.media import PLURALS, Medium
from halflit.encoders.columns import PLAIN, EmbeddingColumn, Words
from halflit.encoders.encoded import EncodedRows, Encoder
from halflit.encoders.lookup import items_of
from halflit.encoders.pixels import Pixels, PixelSettings, typical_size
from halflit.encoders.pretrained import Embedder, Snapshot, defaults
from halflit.encoders.spectrogram import Spectrogram
from halflit.encoders.table import Table
from halflit.encoders.trainable import Trainable
from halflit.encoders.unreadable import unreadable_in
from halflit.encoders.vectors import Vectors
from halflit.errors import InputError, first_few
from halflit.networks import Regime
from halflit.progress import SILENT, Listener
from halflit.support.hardware import Precision
from halflit.support.settings import Settings, Whole, configure

SMALL_GREY, TINY, SMALL = 48, 16, 112  # pixels a side
WINDOWS = (2, 5, 10, 30)  # seconds; few, so that adding sounds seldom changes the cache's key
TUNED_TOKENS, PIECES = 128, 8
WORDS_A_PIECE = 180  # roughly, for the default encoder
ROLES = {"number": "numbers", "category": "categories", "date": "dates", "vector": "vectors"} | PLURALS
LEFT_OUT = {"id": "as they hold row numbers or ids", "constant": "as they never vary"}


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(Settings):
    keep_ids: bool = False  # learn from columns that look like row numbers or ids


@dataclass(frozen=True, kw_only=True)
class EmbeddingSettings(Settings):
    input_size: Whole = 0  # tokens, pixels a side or seconds that a pretrained model reads; 0 suits the data
    pieces: Whole = 0  # of that size, in which a long text is read; 0 suits the run
    precision: Precision = "auto"


class EncoderChoice(NamedTuple):
    regime: Regime
    settings: tuple[Settings, ...]  # those that have an effect
    fit: Callable[[Listener, torch.device], tuple[Encoder, EncodedRows]]
    snapshots: tuple[Snapshot, ...] = ()  # the pretrained model of each column that has one
    # Among some rows, the files that a pretrained model would fail on. It is quick, where `fit` may take an hour.
    try_files: Callable[[np.ndarray], dict[int, str]] = lambda rows: {}


def choose_encoder(
    dataset: Dataset, encoder: str, finetune: bool, settings: Mapping[str, Any], listener: Listener = SILENT
) -> EncoderChoice:
    """`encoder` is "auto", "none", or hub names and folders with commas between, each for the columns of its medium."""
    X, table = dataset.inputs, dataset.columns
    if is_image_array(X):
        table = columns_of(nameless(list(np.asarray(X[:: len(X) // 200 + 1]))))
    elif not isinstance(X, pd.DataFrame):
        _named_snapshots(encoder, {}, finetune)
        return EncoderChoice("vectors", (), lambda listener, device: Vectors.fit(X))
    columns = (configure(ColumnSettings(), settings),) if len(table) > 1 else ()
    keep_ids = any(part.keep_ids for part in columns)
    ids: Any = {dataset.id_column: "id"} if dataset.id_column and not (keep_ids and dataset.id_column in table) else {}
    found = ids | kinds_of({name: table[name] for name in table if name not in ids}, keep_ids=keep_ids)
    if dataset.layout.inputs:  # a named column is always used
        found |= {name: kind_of(table[name], keep_ids=True) for name, kind in found.items() if kind == "id"}
    kinds = _files_only(found) if encoder == "none" else found
    _announce(kinds, found, listener)
    used = {name: kind for name, kind in kinds.items() if kind not in UNUSED}
    if not used:
        raise InputError("No column is left to learn from: each holds ids, or never varies.")
    named = _named_snapshots(encoder, used, finetune)
    for column, kind in used.items():
        _announce_unread(table[column], kind, listener)

    (name, kind), *others = used.items()
    if not others and not finetune and not named:
        if kind == "image" and (encoder == "none" or _suits_scratch(table[name].cells)):
            pixels = configure(PixelSettings(), settings)
            return EncoderChoice("pixels", (pixels,), lambda listener, _: Pixels.fit(X, name, pixels, listener))
        if kind == "audio" and encoder == "none":
            return EncoderChoice("sounds", (), lambda listener, _: Spectrogram.fit(X, name, listener))

    embedding = configure(EmbeddingSettings(), settings)
    media: Any = {} if encoder == "none" else {name: kind for name, kind in used.items() if kind in PLURALS}
    embedders = {
        name: _embedder(table[name].cells, kind, named.get(kind), embedding, finetune) for name, kind in media.items()
    }
    parts = (*columns, embedding) if embedders else columns
    snapshots = tuple(embedder.checkpoint for embedder in embedders.values())

    def try_files(rows: np.ndarray) -> dict[int, str]:
        return unreadable_in(X.iloc[rows], used) if embedders and not is_image_array(X) else {}

    if finetune:
        regime: Regime = "tokens" if kind == "text" else "photos"
        return EncoderChoice(
            regime, parts, lambda listener, _: Trainable.fit(X, name, embedders[name], listener), snapshots, try_files
        )

    def fit_table(listener: Listener, device: torch.device) -> tuple[Encoder, EncodedRows]:
        plain = {name: PLAIN[kind].fit(table[name]) for name, kind in used.items() if kind in PLAIN}
        embedded = {name: EmbeddingColumn(name, used[name], embedder) for name, embedder in embedders.items()}
        fitted = [plain.get(name) or embedded.get(name) or Words(name, "text") for name in used]
        frame: Any = as_frame(X, images_too=True) if is_image_array(X) else X
        return Table.fit(table if frame is X else columns_of(frame), fitted, list(frame), listener, device)

    return EncoderChoice("vectors", parts, fit_table, snapshots, try_files)


def _files_only(kinds: dict[str, Kind]) -> dict[str, Kind]:
    files = [name for name, kind in kinds.items() if kind in ("image", "audio")]
    if len(files) > 1:
        raise InputError(
            f"Training from scratch reads one of the columns {first_few(files)}. Choose it with --columns."
        )
    return {name: kinds[name] for name in kinds if name in files or not files or kinds[name] in UNUSED}


def _announce(kinds: dict[str, Kind], columns: Collection[str], listener: Listener) -> None:
    if NAMELESS in columns:
        return
    names = defaultdict(list)
    for name in columns:
        names[kinds.get(name)].append(name)
    for kind, found in names.items():
        why = LEFT_OUT.get(kind or "", "as a network from scratch reads one column of files")
        (listener.notice if kind in (*ROLES, "constant") else listener.warn)(
            f"Columns {f'of {ROLES[kind]}' if kind in ROLES else f'left out, {why}'}: {first_few(found, 30)}."
        )


def _announce_unread(column: Column, kind: Kind, listener: Listener) -> None:
    if kind not in PLURALS:
        return
    sample: list[Any] = [item for item in items_of(column.sample[:100], kind, alone=False)[0] if item]
    if kind == "image" and have_pages(sample):
        listener.warn("Some images have several pages or frames, and only the first is read. Save each as a file.")
    if kind == "audio" and max(durations(sample), default=0) > SECONDS_HEARD:
        listener.warn(f"Some sounds are long, and only their first {SECONDS_HEARD} seconds are heard.")
    if kind == "text" and any(len(text.split()) > PIECES * WORDS_A_PIECE for text in sample):
        listener.warn(
            f"Some texts are long. A pretrained model reads {PIECES} pieces of each, unless you --set pieces."
        )


def _named_snapshots(encoder: str, kinds: Mapping[str, Kind], finetune: bool) -> dict[str, Snapshot]:
    if finetune and (encoder == "none" or list(kinds.values()) not in (["text"], ["image"])):
        raise InputError("Fine-tuning needs a pretrained encoder, and just one column of text or images (--columns).")
    if encoder in ("auto", "none"):
        return {}
    if not PLURALS.keys() & kinds.values():
        raise InputError(f"The encoder {encoder!r} has nothing to read: the data holds no text, images or audio.")
    named: dict[str, Snapshot] = {found.medium: found for found in Snapshot.find_all(encoder)}
    if idle := [medium for medium in named if medium not in kinds.values()]:
        raise InputError(f"The encoder {named[idle[0]].source} reads {PLURALS[idle[0]]}, and the data holds none.")
    return named


def _suits_scratch(cells: pd.Series) -> bool:
    """Digits, glyphs and icons are unlike the photographs that pretrained models know, and cheap to learn."""
    files = as_files(sample_of(cells, 100))
    side = typical_size(files, 0).max()
    return side <= TINY or (side <= SMALL_GREY and decode(files, (8, 8))[0].shape[-1] == 1)


def _embedder(
    cells: pd.Series, medium: Medium, named: Snapshot | None, settings: EmbeddingSettings, finetune: bool
) -> Embedder:
    sample, _ = items_of(sample_of(cells, 200), medium, alone=False)
    size: int | None
    own: dict[str, Any] = {}
    match medium:
        case "text":
            default = defaults.ENGLISH if defaults.is_english(filter(None, sample)) else defaults.MULTILINGUAL
            size = TUNED_TOKENS if finetune else None
            own["pieces"] = 1 if finetune else settings.pieces or (1 if settings.input_size else PIECES)
        case "image":  # enlarging small images further costs four times as much, and shows nothing more
            default, size = defaults.PHOTOS, SMALL if not named and typical_size(sample, 0).max() <= SMALL else None
            own["levels"] = levels_of(sample)
        case "audio":
            seconds = np.quantile(durations(sample) or [0], 0.9)
            default, size = defaults.SOUNDS, next((window for window in WINDOWS if seconds <= window), None)
    return Embedder(named or Snapshot.find(default), medium, settings.input_size or size, settings.precision, **own)
