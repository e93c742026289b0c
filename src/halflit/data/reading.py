"""The one door for users' files."""

import re
from dataclasses import replace
from pathlib import Path

from halflit.data.examples import Examples, Layout
from halflit.data.folder import is_image, list_files, read_folder
from halflit.data.labels import clean_labels
from halflit.data.npz import read_npz
from halflit.data.parquet import read_parquet
from halflit.errors import InputError
from halflit.progress import SILENT, Listener

DEFAULT_LAYOUT = Layout()
TRAINING, HELD_OUT = {"train", "training"}, {"test", "testing", "val", "valid", "validation"}


def read(path: Path, layout: Layout = DEFAULT_LAYOUT, listener: Listener = SILENT) -> Examples:
    examples = _read_form(path, layout, listener)
    if not len(examples):
        raise InputError(f"{path} has no rows.")
    return replace(examples, labels=clean_labels(examples.labels, layout.missing_label, listener))


def _read_form(path: Path, layout: Layout, listener: Listener) -> Examples:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        files = list_files(path)
        shards = [] if any(map(is_image, files)) else [name for name in files if name.lower().endswith(".parquet")]
        subfolders = {name.partition("/")[0] for name in files if "/" in name}
        _refuse_mixed_splits(path, shards or [name for name in subfolders if name.lower() in TRAINING | HELD_OUT])
        if shards:
            return read_parquet(path, [path / name for name in sorted(shards, key=_natural_order)], layout, listener)
        return read_folder(path, files, listener)
    if path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path, [path], layout, listener)
    if path.suffix.lower() == ".npz":
        return read_npz(path, layout)
    if is_image(path.name):
        return read_folder(path.parent, [path.name], listener)
    raise InputError(f"{path} is not a form that halflit reads. Give a folder of images, a .parquet or a .npz file.")


def _refuse_mixed_splits(folder: Path, names: list[str]) -> None:
    """Read as one data set, such a folder would train on its test rows, or take `train` for a class."""
    words = {word for name in set(names) for word in re.findall("[a-z]+", name.lower())}
    if words & TRAINING and (held_out := words & HELD_OUT):
        raise InputError(f"{folder} holds both a training and a {min(held_out)} split. Give just one of them.")


def _natural_order(name: str) -> list[str | int]:
    """`part-2` comes before `part-10`."""
    return [int(piece) if number % 2 else piece for number, piece in enumerate(re.split(r"(\d+)", name))]
