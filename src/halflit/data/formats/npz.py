"""NumPy's `.npz`, with the arrays `X` and `y`, and `.npy`, which is `X` alone."""

import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from halflit.data.examples import Examples, Layout
from halflit.data.frames import id_text, objects
from halflit.data.labels import class_numbers
from halflit.data.limits import check_packing, check_rows
from halflit.errors import InputError, first_few
from halflit.progress import Listener
from halflit.support.temporary import is_large, mapped


def read_npz(path: Path, layout: Layout, listener: Listener) -> Examples:
    label, identifier = layout.label or "y", layout.id or "id"
    try:
        arrays, members = _arrays(path, ("X", "x", label, identifier))
    except InputError:
        raise
    except (BadZipFile, EOFError, zlib.error, MemoryError) as error:  # a damaged header may claim any shape
        raise InputError(f"{path} cannot be read as {path.suffix}: {error}") from error
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read: {error}. Save numbers or text, not objects, with -1 or '' for unlabelled rows."
        ) from error

    inputs = arrays.get("X", arrays.get("x"))
    if inputs is None:
        raise InputError(f"{path} has no array named X. It has: {first_few(members)}.")
    if inputs.dtype.kind not in "biuf" or inputs.ndim not in (2, 3, 4):
        raise InputError(f"X in {path} must hold vectors or images, not {inputs.dtype} of shape {inputs.shape}.")
    check_rows(len(inputs), path)
    for name in (label, identifier):
        if name in arrays and arrays[name].shape not in ((len(inputs),), (len(inputs), 1)):
            raise InputError(
                f"{name} in {path} has the shape {arrays[name].shape}. Give one for each of {len(inputs)} rows."
            )

    classes, labels = class_numbers(
        arrays.get(label, np.full(len(inputs), np.nan)).ravel(), layout.missing_label, listener
    )
    ids = objects([str(id_text(cell)) for cell in arrays[identifier].ravel()]) if identifier in arrays else None
    return Examples(
        source=path,
        inputs=inputs,
        labels=objects([*classes.tolist(), None])[labels],
        ids=np.arange(len(inputs)) if ids is None else ids,
        why_unlabelled=f"In an .npz, save an array {label} beside X, with -1 for unlabelled rows.",
    )


def _arrays(path: Path, wanted: tuple[str, ...]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Also gives the names of all."""
    if path.suffix.lower() == ".npy":
        return {"X": npy.open_memmap(path, "r")}, ["X"]
    with ZipFile(path) as archive:
        check_packing(path, sum(member.file_size for member in archive.infolist()))
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        return {name: _array(archive, members[name]) for name in wanted if name in members}, list(members)


def _array(archive: ZipFile, member: str) -> np.ndarray:
    """A large one is unpacked to a scratch file and mapped, so it need not fit in memory."""
    with archive.open(member) as stream:
        if not is_large(archive.getinfo(member).file_size):
            return npy.read_array(stream, allow_pickle=False)
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds objects")
        return mapped(iter(lambda: stream.read(1 << 20), b""), dtype, shape, "F" if by_columns else "C")
