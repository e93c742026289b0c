"""NumPy's `.npz`, with the arrays `X` and `y`."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from halflit.data.examples import Examples, Layout
from halflit.data.frames import objects
from halflit.errors import InputError, first_few


def read_npz(path: Path, layout: Layout) -> Examples:
    label, identifier = layout.label or "y", layout.id or "id"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            arrays = {name: archive[name] for name in ("X", "x", label, identifier) if name in names}
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read as .npz: {error}") from error
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read: {error}. Save numbers or text, not objects, with -1 or '' for unlabelled rows."
        ) from error

    inputs = arrays.get("X", arrays.get("x"))
    if inputs is None:
        raise InputError(f"{path} has no array named X. It has: {first_few(names)}.")
    if inputs.dtype.kind not in "biuf" or inputs.ndim not in (2, 3, 4):
        raise InputError(f"X in {path} must hold vectors or images, not {inputs.dtype} of shape {inputs.shape}.")
    for name in (label, identifier):
        if name in arrays and arrays[name].shape not in ((len(inputs),), (len(inputs), 1)):
            raise InputError(
                f"{name} in {path} has the shape {arrays[name].shape}. Give one for each of {len(inputs)} rows."
            )

    labels = arrays[label].ravel().tolist() if label in arrays else [None] * len(inputs)
    if any(isinstance(value, float) and value % 1 > 0 for value in labels):
        raise InputError(f"{label} in {path} holds continuous values, not classes. Use whole numbers or text.")
    return Examples(
        source=path,
        inputs=inputs,
        labels=objects([None if value == -1 else value for value in labels]),
        ids=arrays[identifier].ravel().astype(str).astype(object) if identifier in arrays else np.arange(len(inputs)),
        why_unlabelled=f"Save an array {label} beside X, with a class for a few rows and -1 for the rest.",
    )
