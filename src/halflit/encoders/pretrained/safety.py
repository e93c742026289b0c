"""Settings in a model's JSON that would make transformers run code, unpickle, or read files from elsewhere."""

from collections.abc import Collection, Iterator
from os.path import isfile
from typing import Any

from halflit.errors import InputError

BUILT_IN = ("eager", "sdpa", "grouped_mm", "batched_mm")  # other implementations are fetched from the hub
REFUSED = ("quantization_config", "base_model_name_or_path", "gguf_file")  # the second is an adapter's
WEIGHT_FILES = ("weight_map", "transformers_weights")
OWN_FILES = ("configuration_files", "fast_tokenizer_files")
PATHS = ("_file", "vocab", "merges", "init_inputs")  # a tokeniser's arguments, by their endings
UNREAD = ("special_tokens_map_file",)


def vet(source: str, name: str, config: Any, files: Collection[str]) -> None:
    """`config` is the content of the file `name`, and `files` are those that make up the model."""
    for keys, value in _texts(config, ()):
        for key in keys:
            if not _is_safe(key, value, files):
                raise InputError(
                    f"The encoder {source} cannot be loaded: its {name} sets {key} to {value!r:.80}, which asks for "
                    "code or files other than its own safetensors and JSON. Choose another, or remove that setting."
                )


def _is_safe(key: str, value: str, files: Collection[str]) -> bool:
    if "attn_implementation" in key or "experts_implementation" in key:
        return value in BUILT_IN
    if key in WEIGHT_FILES:
        return value in files and value.endswith((".safetensors", ".safetensors.index.json"))
    if key in OWN_FILES:
        return value in files
    if key.endswith(PATHS) and key not in REFUSED:  # many models still name a path on their author's machine
        return key in UNREAD or value in files or not isfile(value)  # noqa: PTH113 - Path's raises on long names
    return key not in REFUSED


def _texts(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text, and the keys that it lies under."""
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, (*keys, key))
