"""Finding the files that cannot be read, before any long work."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from halflit.data.audio import read_samples
from halflit.data.frames import as_frame, is_image_array
from halflit.data.images import decode
from halflit.data.kinds import UNUSED, Kind, kinds_in
from halflit.data.media import PLURALS, as_pixels
from halflit.encoders.lookup import items_of
from halflit.encoders.vectors import as_matrix
from halflit.support.temporary import slices


def find_unreadable(X: Any) -> dict[int, str]:
    """By row number. Raises `InputError` for arrays that no encoder takes."""
    if (frame := as_frame(X)) is not None:
        return unreadable_in(frame, {name: kind for name, kind in kinds_in(frame).items() if kind not in UNUSED})
    if is_image_array(X):
        for place in slices(len(X), X.shape[1:]):
            as_pixels(X[place])
    else:
        as_matrix(X)
    return {}


def unreadable_in(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[int, str]:
    """By place in `frame`, of whose columns a model reads those in `kinds`."""
    found: dict[int, str] = {}
    for name, kind in kinds.items():
        items, unreadable = items_of(frame[name], kind, alone=len(kinds) == 1) if kind in PLURALS else ([], {})
        present = {row: item for row, item in enumerate(items) if item}
        if kind == "image":
            places, failures = list(present), decode(list(present.values()), (8, 8), levels=(0, 1))[1]
            unreadable = {places[place]: reason for place, reason in failures.items()}
        for row, file in present.items() if kind == "audio" else ():
            try:
                read_samples(file, None)
            except (OSError, ValueError) as error:
                unreadable[row] = file.failure(error)
        found |= unreadable
    return found
