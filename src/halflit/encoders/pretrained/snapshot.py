"""The files of a pretrained model, from the Hugging Face hub or a folder. Only JSON and safetensors are trusted."""

import fnmatch
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Self

import torch

from halflit.data.media import Medium
from halflit.encoders.pretrained.safety import vet
from halflit.errors import InputError, first_few

FILES = ["*.json", "vocab.txt", "merges.txt", "*.model", "model.safetensors", "model-*.safetensors"]
EXPORTS = ["onnx/*", "openvino/*", "coreml/*", ".*"]
UNUSED_WEIGHTS = ("pooler", "mask")  # a snapshot may lack these


@dataclass(frozen=True)
class Snapshot:
    source: str  # a hub name, or a folder
    revision: str | None  # the hub's commit; None for a folder
    digest: str  # of the files
    files: tuple[str, ...] | None = None  # of a hub's model. Its cache may lack some at first, and gain them later.

    def __post_init__(self) -> None:
        # It may come from a stranger's model, and the hub's client makes a path of it.
        if self.revision is not None and not re.fullmatch("[0-9a-f]{40}", self.revision):
            raise InputError(f"The encoder {self.source} has the revision {self.revision!r:.60}, which is no commit.")

    @classmethod
    def find(cls, source: str) -> Self:
        """Download it if need be."""
        if (folder := Path(source).expanduser()).is_dir():
            return cls(str(folder.resolve()), None, _digest(folder))
        folder = _download(source, None)
        return cls(source, folder.name, _digest(folder), tuple(_names(folder)))

    @classmethod
    def find_all(cls, sources: str) -> list[Self]:
        """From names with commas between."""
        return [cls.find(name.strip()) for name in ([sources] if Path(sources).is_dir() else sources.split(","))]

    @property
    def folder(self) -> Path:
        folder = _download(self.source, self.revision) if self.revision else Path(self.source)
        if not folder.is_dir() or _digest(folder, self.files) != self.digest:
            raise InputError(
                f"The encoder {self.source} is gone, or has changed since this model was trained. "
                "Give a folder that holds the same files with --encoder FOLDER."
            )
        return folder

    @property
    def medium(self) -> Medium:
        if "pretrained_cfg" in self.json("config.json", {}):
            raise InputError(f"The encoder {self.source} is a timm model. Choose one that transformers has built in.")
        parts = self.json("processor_config.json", {})  # where transformers 5 saves a processor's parts
        nested = parts.get("image_processor") or parts.get("feature_extractor") or parts.get("audio_processor")
        preprocessing = nested or self.json("preprocessor_config.json", {})
        return "audio" if "sampling_rate" in preprocessing else "image" if preprocessing else "text"

    def json(self, name: str, default: Any) -> Any:
        path = (folder := self.folder) / name
        is_inside = ".." not in path.parts[len(folder.parts) :] and path.is_relative_to(folder)
        is_inside &= not self.files or name in self.files
        try:
            return json.loads(path.read_bytes()) if is_inside and path.is_file() else default
        except ValueError as error:
            raise InputError(f"The encoder {self.source} has a damaged {name}. Get a new copy of it.") from error

    def load(self, kind: Any, **options: Any) -> Any:
        """One part of the model, through a transformers class such as `AutoTokenizer`."""
        folder = self.folder
        names = _names(folder)
        for name in fnmatch.filter(names, "*config*.json") + fnmatch.filter(names, "*.index.json"):
            vet(self.source, name, self.json(name, {}), names)
        try:
            with _quietly():
                return kind.from_pretrained(folder, trust_remote_code=False, local_files_only=True, **options)
        except Exception as error:  # transformers raises many kinds
            reason = str(error).strip().split("\n")[0]
            raise InputError(
                f"The encoder {self.source} cannot be loaded. It needs safetensors weights and an architecture that "
                f"transformers has built in. {reason:.300}"
            ) from error

    def load_model(self, dtype: torch.dtype) -> tuple[Any, bool]:
        """The model in evaluation mode, and whether its pooler was trained.

        Casting it afterwards would also round what transformers keeps in fp32, such as rotary frequencies.
        """
        from transformers import AutoModel

        with torch.random.fork_rng([]):
            model, report = self.load(AutoModel, use_safetensors=True, dtype=dtype, output_loading_info=True)
        missing = [name for name in report["missing_keys"] if not name.startswith("decoder")]
        if needed := [name for name in missing if not any(word in name for word in UNUSED_WEIGHTS)]:
            raise InputError(f"The encoder {self.source} lacks the weights {first_few(needed, 3)}.")
        return model, not any("pooler" in name for name in missing)


@lru_cache
def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError
    from huggingface_hub.utils.tqdm import tqdm

    class SlowOnly(tqdm):
        """No bar for a model that is cached."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 2, "leave": False})

    patterns: dict[str, Any] = {"allow_patterns": FILES, "ignore_patterns": EXPORTS}
    try:
        return Path(snapshot_download(name, revision=revision, tqdm_class=SlowOnly, **patterns))
    except Exception as error:  # those of the hub's client, and of the HTTP library under it
        reason, pinned = getattr(error, "strerror", None) or type(error).__name__, f" --revision {revision}"
        if any(isinstance(cause, GatedRepoError) for cause in (error, error.__cause__)):
            cure = "Accept its terms on the hub, and log in with `hf auth login`"
            raise InputError(f"The encoder {name} is gated. {cure}.") from error
        raise InputError(
            f"The encoder {name} is not a folder, is not cached, and cannot be downloaded ({reason}). "
            f"Check the name and the network, or run `hf download {name}{pinned if revision else ''} --local-dir "
            "FOLDER` on another machine and give --encoder FOLDER."
        ) from error


def _names(folder: Path) -> list[str]:
    """The files that make up the model."""
    names = (path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("*/*")) if path.is_file())
    return sorted(name for name in names if _matches(name, FILES) and not _matches(name, EXPORTS))


def _digest(folder: Path, among: tuple[str, ...] | None = None) -> str:
    names = (name for name in _names(folder) if not among or name in among)
    stamps = [(name, (status := (folder / name).stat()).st_size, status.st_mtime_ns) for name in names]
    if not any(name.endswith(".safetensors") for name, *_ in stamps):
        raise InputError(f"The encoder {folder} has no model.safetensors. Other weights are pickles, and are not read.")
    return _hash_files(folder.resolve(), tuple(stamps))


@lru_cache
def _hash_files(folder: Path, stamps: tuple[tuple[str, int, int], ...]) -> str:
    whole = sha256()
    for name, *_ in stamps:
        with (folder / name).open("rb") as file:
            whole.update(name.encode() + file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if had_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
