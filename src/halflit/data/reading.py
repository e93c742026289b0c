"""The one door for users' files."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from halflit.data.examples import Examples, Layout
from halflit.data.formats.archives import PACKED, unpack
from halflit.data.formats.delimited import read_delimited
from halflit.data.formats.folder import list_files, read_folder
from halflit.data.formats.labels_table import labelled_by_table
from halflit.data.formats.lines import read_lines
from halflit.data.formats.npz import read_npz
from halflit.data.formats.parquet import read_parquet
from halflit.data.formats.records import read_records
from halflit.data.formats.workbook import read_workbook
from halflit.data.frames import NAMELESS, name_key
from halflit.data.labels import UNLABELLED, typed_labels
from halflit.data.media import medium_by_name
from halflit.data.numbers import with_decimal_points
from halflit.data.table import as_examples
from halflit.errors import InputError
from halflit.progress import SILENT, Listener

Role = Literal["training", "pool", "scored", "new"]
DEFAULT_LAYOUT = Layout()
TRAINING, HELD_OUT = "train(ing)?(set|data)?", "(test(ing)?|val|valid|validation)(set|data)?"
NOTES = ("readme", "licen", "notes")
PARQUET, DELIMITED = (".parquet", ".pq"), (".csv", ".tsv", ".tab", ".data", ".txt")
WORKBOOKS, RECORDS = (".xlsx", ".xlsm", ".xls", ".ods"), (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class _Request:
    layout: Layout
    listener: Listener
    expected: Collection[str]
    words: Collection[str]
    role: Role


def read(
    path: Path,
    layout: Layout = DEFAULT_LAYOUT,
    listener: Listener = SILENT,
    expected: Collection[str] = (),
    words: Collection[str] = (),
    role: Role = "training",
) -> Examples:
    """Where `path` is not the training data, `expected` has its columns, and `words` those that are not numbers."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        examples = _read_path(path, path, _Request(layout, listener, expected, words, role))
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} is no longer there. Put it back, and run again.") from error
    if not len(examples):
        raise InputError(f"{path} has no rows.")
    layout = replace(
        layout, decimal=layout.decimal or examples.layout.decimal, label=examples.layout.label or layout.label
    )
    return replace(examples, labels=typed_labels(examples.labels, layout.missing_label), layout=layout)


def _read_path(path: Path, origin: Path, request: _Request) -> Examples:
    """Paths in a table's cells are relative to its `origin`."""
    if path.is_dir():
        return _read_folder(path, request)
    if path.suffix.lower() in PACKED:
        return replace(_read_path(unpack(path), origin, request), source=origin)
    return _read_file(path, origin, request)


def _read_folder(path: Path, request: _Request) -> Examples:
    files, listener = list_files(path), request.listener
    media = [name for name in files if medium_by_name(name)]
    shards = sorted((name for name in files if name.lower().endswith(PARQUET)), key=_natural_order)
    # Shards may have a picture or a note beside them, and a folder of classes may have a table about them.
    if shards and sum("/" in name for name in media) <= 1:
        _refuse_mixed_splits(path, shards)
        return _as_examples(path, *read_parquet(path, [path / name for name in shards]), request)
    subfolders, parents = ({name.partition("/")[0] for name in media if name.count("/") >= depth} for depth in (1, 2))
    plain = (name for name in subfolders if re.fullmatch(f"{TRAINING}|{HELD_OUT}", re.sub(r"[\W_]", "", name.lower())))
    _refuse_mixed_splits(path, [*parents, *plain])
    tables = [path / name for name in files if _is_table(name)]
    classes = {name for name in subfolders if not UNLABELLED.fullmatch(name.lower())}
    if (
        len(tables) == 1 and not subfolders and all(name.lower().startswith(NOTES) for name in media)
    ):  # a table and perhaps a note on it
        return replace(_read_file(tables[0], tables[0], request), source=path)
    holders = {name.partition("/")[0] for name in media if name.count("/") == 1}
    quiet = _Request(replace(request.layout, inputs=None, media=None), SILENT, (), (), "training")
    is_needed = len(classes) < 2 and classes <= holders and request.role == "training"
    labelled = request.role in ("training", "scored") and labelled_by_table(
        tables, media, lambda table: _read_file(table, table, quiet), listener, is_needed=is_needed
    )
    if labelled:
        return labelled
    if len(classes) == 1 and not classes & holders and request.role == "training":
        listener.notice(f"The classes are the subfolders of {path / min(classes)}.")
        if len(subfolders) == 1 and sum("/" not in name for name in media) < 2:
            return _read_folder(path / min(classes), request)
        return read_folder(path, files, listener, f"{min(classes)}/")
    return read_folder(path, files, listener)


def _is_table(name: str) -> bool:
    suffixes = (*DELIMITED, *WORKBOOKS, *RECORDS, *PARQUET)
    return "/" not in name and name.lower().endswith(suffixes) and not medium_by_name(name)


def _read_file(path: Path, origin: Path, request: _Request) -> Examples:
    layout, listener = request.layout, request.listener
    roles = [layout.label or "label", layout.id or "id"]
    names = [*roles, *(layout.inputs or ()), *filter(None, request.expected)]
    usual_mark: str | None = "."
    is_table = request.role == "training" or (path.suffix.lower() == ".txt" and _has_header(path, names, layout))
    match suffix := path.suffix.lower():
        case ".npz" | ".npy":
            return read_npz(path, layout, listener)
        case _ if suffix in PARQUET:
            return _as_examples(path, table := read_parquet(path, [path])[0], [origin] * len(table), request)
        case ".txt" if not is_table and (request.role == "pool" or NAMELESS not in request.expected):
            return read_lines(path, listener, as_files=NAMELESS in request.expected)
        case _ if suffix in DELIMITED and (suffix != ".txt" or is_table):
            table, delimiter = read_delimited(path, names, [*roles, *request.words], layout, listener)
            usual_mark = "." if delimiter == "," else layout.decimal or (None if delimiter == ";" else ".")
        case _ if suffix in WORKBOOKS:
            table = read_workbook(path, names, listener, no_header=bool(layout.no_header))
        case _ if suffix in RECORDS:
            table = read_records(path)
        case _ if medium_by_name(path.name):
            if suffix == ".txt":
                listener.notice(f"{path} is read as one example. For one text a line, give a table with a header.")
            cure = "It is one example. Give a folder of classes, or a table with a name that ends in .csv or .tsv."
            return replace(read_folder(path.parent, [path.name], listener), source=path, why_unlabelled=cure)
        case _:
            raise InputError(
                f"{origin} is not a form that halflit reads. Give a folder, or a .csv, .tsv, .xlsx, .parquet, .jsonl, "
                ".txt, .npz or .npy file, which may be compressed."
            )
    if layout.no_header and not layout.label and request.role == "training":
        request = replace(request, layout=replace(layout, label=table.columns[-1]))
    examples = _as_examples(path, table, [origin] * len(table), request)
    inputs, shown = with_decimal_points(path, examples.inputs, usual_mark)
    return replace(examples, inputs=inputs, layout=Layout(request.layout.label, decimal=shown))


def _has_header(path: Path, names: list[str], layout: Layout) -> bool:
    with path.open("rb") as file:
        cells = re.split(r"[\t,;|]", file.readline(1 << 20).decode("utf-8-sig", "ignore").replace("\0", ""))
    if layout.no_header:
        return len(cells) > 1
    return not {name_key(cell.strip().strip('"')) for cell in cells}.isdisjoint(map(name_key, names))


def _as_examples(path: Path, table: Any, origins: list[Path], request: _Request) -> Examples:
    return as_examples(
        path,
        table,
        origins,
        request.layout,
        request.listener,
        () if request.role == "training" else request.expected or [NAMELESS],
    )


def _refuse_mixed_splits(folder: Path, names: list[str]) -> None:
    """Read as one data set, such a folder would train on its test rows, or take `train` for a class."""
    words = {word for name in set(names) for word in re.findall("[a-z]+", name.lower())}
    training, held_out = ([word for word in words if re.fullmatch(kind, word)] for kind in (TRAINING, HELD_OUT))
    if training and held_out:
        raise InputError(f"{folder} holds both a training and a {min(held_out)} split. Give just one of them.")


def _natural_order(name: str) -> list[str | int]:
    """`part-2` comes before `part-10`."""
    return [int(piece) if number % 2 else piece for number, piece in enumerate(re.split(r"(\d+)", name))]
