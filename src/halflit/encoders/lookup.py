"""Finding, in new data, the columns that a model was trained on."""

from typing import Any

import pandas as pd

from halflit.data.frames import NAMELESS, as_frame, is_blank
from halflit.data.kinds import as_files, text_cells
from halflit.data.matching import match_columns
from halflit.data.media import PLURALS, File
from halflit.data.text import as_text
from halflit.errors import InputError, first_few


def needed_columns(frame: pd.DataFrame, kinds: dict[str, str]) -> list[pd.Series]:
    found, absent = match_columns(frame, kinds)
    if absent:
        if absent == [NAMELESS]:
            raise InputError(
                f"This model was trained on {PLURALS[kinds[NAMELESS]]}. Give a list or folder of them, or a table with "
                "one such column (--columns names it)."
            )
        raise InputError(
            f"The data lacks columns that this model was trained on: {first_few(map(repr, absent))}. "
            f"It has: {first_few(map(repr, filter(None, frame.columns)), 30) or 'no named columns'}."
        )
    return list(found.values())


def only_column(X: Any, name: str, kind: str) -> pd.Series:
    frame = as_frame(X, images_too=kind == "image")
    return needed_columns(pd.DataFrame() if frame is None else frame, {name: kind})[0]


def items_of(cells: pd.Series, medium: str, *, alone: bool) -> tuple[list[Any], dict[int, str]]:
    """Texts or `File`s, and why any text file failed. A blank is None, but for a file that is all its row has."""
    blank = is_blank(cells).tolist()
    if medium != "text":
        files = as_files(cells)
        return [None if gone and not alone else file for file, gone in zip(files, blank, strict=True)], {}
    texts: list[str | None] = []
    unreadable = {}
    for row, (cell, gone) in enumerate(zip(text_cells(cells), blank, strict=True)):
        try:
            texts.append(None if gone else as_text(cell))
        except (OSError, ValueError) as error:
            assert isinstance(cell, File)
            texts.append(None)
            unreadable[row] = cell.failure(error)
    return texts, unreadable
