"""The one door for users' files."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from halflit.data.examples import Examples, Layout
from halflit.data.formats.delimited import read_delimited
from halflit.data.formats.folder import list_files, read_folder
from halflit.data.formats.npz import read_npz
from halflit.data.formats.parquet import read_parquet
from halflit.data.formats.records import read_records
from halflit.data.formats.workbook import read_workbook
from halflit.data.labels import typed_labels
from halflit.data.media import medium_by_name
from halflit.data.numbers import with_decimal_points
from halflit.data.table import as_examples
from halflit.errors import InputError
from halflit.progress import SILENT, Listener

DEFAULT_LAYOUT = Layout()
TRAINING, HELD_OUT = {"train", "training"}, {"test", "testing", "val", "valid", "validation"}
PARQUET = (".parquet", ".pq")


def read(
    path: Path, layout: Layout = DEFAULT_LAYOUT, listener: Listener = SILENT, expected: Collection[str] = ()
) -> Examples:
    """`expected` has the columns of the training data, where `path` is not that. They help to find a table's header."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    names = [layout.label or "label", layout.id or "id", *(layout.inputs or ()), *filter(None, expected)]
    try:
        examples = _read_folder(path, layout, listener) if path.is_dir() else _read_file(path, layout, names, listener)
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} is no longer there. Put it back, and run again.") from error
    if not len(examples):
        raise InputError(f"{path} has no rows.")
    layout = replace(layout, decimal=layout.decimal or examples.layout.decimal)
    return replace(examples, labels=typed_labels(examples.labels, layout.missing_label), layout=layout)


def _read_folder(path: Path, layout: Layout, listener: Listener) -> Examples:
    files = list_files(path)
    shards = sorted((name for name in files if name.lower().endswith(PARQUET)), key=_natural_order)
    # Shards may have a picture or a note beside them, and a folder of classes may have a table about them.
    if shards and sum("/" in name and bool(medium_by_name(name)) for name in files) <= 1:
        _refuse_mixed_splits(path, shards)
        return as_examples(path, *read_parquet(path, [path / name for name in shards]), layout, listener)
    subfolders = {name.partition("/")[0] for name in files if "/" in name}
    _refuse_mixed_splits(path, [name for name in subfolders if name.lower() in TRAINING | HELD_OUT])
    return read_folder(path, files, listener)


def _read_file(path: Path, layout: Layout, expected: list[str], listener: Listener) -> Examples:
    usual_mark: str | None = "."
    match path.suffix.lower():
        case ".npz":
            return read_npz(path, layout)
        case suffix if suffix in PARQUET:
            return as_examples(path, *read_parquet(path, [path]), layout, listener)
        case ".csv" | ".tsv" | ".tab":
            table, delimiter = read_delimited(path, expected, listener)
            usual_mark = "." if delimiter == "," else layout.decimal or (None if delimiter == ";" else ".")
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            table = read_workbook(path, expected, listener)
        case ".jsonl" | ".ndjson" | ".json":
            table = read_records(path)
        case _ if medium_by_name(path.name):
            cure = "It is one example. Give a folder of classes, or a table with a name that ends in .csv or .tsv."
            return replace(read_folder(path.parent, [path.name], listener), source=path, why_unlabelled=cure)
        case _:
            raise InputError(
                f"{path} is not a form that halflit reads. Give a folder, or a .csv, .tsv, .xlsx, .parquet, .jsonl or "
                ".npz file."
            )
    examples = as_examples(path, table, [path] * len(table), layout, listener)
    inputs, shown = with_decimal_points(path, examples.inputs, usual_mark)
    return replace(examples, inputs=inputs, layout=Layout(decimal=shown))


def _refuse_mixed_splits(folder: Path, names: list[str]) -> None:
    """Read as one data set, such a folder would train on its test rows, or take `train` for a class."""
    words = {word for name in set(names) for word in re.findall("[a-z]+", name.lower())}
    if words & TRAINING and (held_out := words & HELD_OUT):
        raise InputError(f"{folder} holds both a training and a {min(held_out)} split. Give just one of them.")


def _natural_order(name: str) -> list[str | int]:
    """`part-2` comes before `part-10`."""
    return [int(piece) if number % 2 else piece for number, piece in enumerate(re.split(r"(\d+)", name))]
