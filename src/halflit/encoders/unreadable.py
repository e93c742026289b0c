"""Finding the files that cannot be read, before any long work."""

from typing import Any

from halflit.data.audio import listen
from halflit.data.frames import as_frame, is_image_array
from halflit.data.images import decode
from halflit.data.kinds import UNUSED, kinds_in
from halflit.data.media import PLURALS, as_pixels
from halflit.encoders.lookup import items_of
from halflit.encoders.vectors import Vectors


def find_unreadable(X: Any, rows: Any = slice(None)) -> dict[int, str]:
    """Among these `rows` of a table, by their place in those. Raises `InputError` for arrays that no encoder takes."""
    if (frame := as_frame(X)) is None:
        as_pixels(X) if is_image_array(X) else Vectors.fit(X)
        return {}
    kinds = {name: kind for name, kind in kinds_in(frame).items() if kind not in UNUSED}
    found: dict[int, str] = {}
    for name, kind in kinds.items():
        items, unreadable = (
            items_of(frame[name].iloc[rows], kind, alone=len(kinds) == 1) if kind in PLURALS else ([], {})
        )
        present = {row: item for row, item in enumerate(items) if item}
        if kind == "image":
            places = list(present)
            unreadable = {places[place]: reason for place, reason in decode(list(present.values()), (8, 8))[1].items()}
        for row, file in present.items() if kind == "audio" else ():
            try:
                listen(file, 1000)
            except (OSError, ValueError) as error:
                unreadable[row] = file.failure(error)
        found |= unreadable
    return found
