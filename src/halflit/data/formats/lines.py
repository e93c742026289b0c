"""One text a line, with no labels."""

from pathlib import Path

import numpy as np

from halflit.data.examples import Examples
from halflit.data.frames import nameless
from halflit.data.limits import check_cells
from halflit.data.media import File
from halflit.data.text import decode_text
from halflit.errors import InputError
from halflit.progress import Listener


def read_lines(path: Path, listener: Listener, *, as_files: bool = False) -> Examples:
    """A row's id is the number of its line, from 0. Blank lines are no rows."""
    try:
        lines = decode_text(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeError as error:
        raise InputError(f"{path} is not text in one known encoding: {error}. Save it in UTF-8.") from error
    ids = np.flatnonzero([bool(line.strip()) for line in lines])
    check_cells(table := nameless([lines[row] for row in ids]), path)
    if as_files:  # to go with a folder's
        table = nameless([File(f"line {row} of {path}", lines[row].encode()) for row in ids])
    listener.notice(f"Each line of {path.name} is one text.")
    return Examples(path, table, np.full(len(ids), None), ids, "Give a table with a column of labels.")
