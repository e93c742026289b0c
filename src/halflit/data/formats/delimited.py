"""CSV and TSV, in any dialect."""

import csv
import io
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from halflit.data import limits
from halflit.data.examples import Layout
from halflit.data.formats.grid import HEAD_ROWS, below_header, find_header, numbered
from halflit.data.formats.wide import WIDE, with_numbers_parsed
from halflit.data.frames import find_column
from halflit.data.text import decode_text
from halflit.errors import InputError
from halflit.progress import SILENT, Listener

SNIFFED = 20_000  # characters
FORMULA = r"[=+\-@\t\r]"  # how a cell begins that a spreadsheet would run
NO_DELIMITER = "\x1f"
# A quote that begins a cell and does not wrap it.
STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t\n]|"")*"\r?(?:\t|$))', re.MULTILINE)


def read_delimited(
    path: Path, expected: Collection[str], words: Collection[str], layout: Layout, listener: Listener
) -> tuple[pd.DataFrame, str]:
    """The table and its delimiter. Cells are text, but for a wide table's numbers outside the columns in `words`."""
    from clevercsv import Detector
    from clevercsv.exceptions import NoDetectionResult

    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # the limit on cells gives a clearer message
    try:
        text = decode_text(path.read_bytes()).replace("\0", "")
    except UnicodeError as error:
        raise InputError(f"{path} is not text in one known encoding: {error}. Save it as CSV in UTF-8.") from error
    if text.startswith("```"):  # copied from a chat or a page
        text = text.partition("\n")[2].rstrip().removesuffix("```")
    try:
        dialect = Detector().detect(text[:SNIFFED], delimiters=list(",;\t|"))
    except NoDetectionResult:
        dialect = None
    delimiter = (dialect and dialect.delimiter) or ("," if path.suffix.lower() in (".csv", ".data") else "\t")

    lines = io.StringIO(text, newline=None)
    quoting: Any = csv.QUOTE_NONE if _is_unquoted_tsv(text) else csv.QUOTE_MINIMAL
    delimiter = "\t" if quoting == csv.QUOTE_NONE else delimiter
    head = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting), HEAD_ROWS))
    limits.check_columns(max(map(len, head), default=0), path)
    longest = max((len(cell) for row in head for cell in row), default=0)
    limits.require_within(limits.CHARACTERS, longest, f"A cell near the top of {path}", "characters", "Shorten it.")
    header = find_header(path, head, (), SILENT) if layout.no_header else find_header(path, head, expected, listener)
    if layout.no_header:  # a row with blanks is data too
        header = next(row for row, cells in enumerate(head) if len(cells) == len(head[header]))
    if len(head[header]) == 1:  # then a comma in a cell is part of it
        delimiter = NO_DELIMITER
    has_points = delimiter == "," or (delimiter != ";" and layout.decimal != "," and "," not in text)
    is_wide = len(head[header]) > WIDE and has_points and not layout.no_header
    lines.seek(0)
    list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting), header))
    try:
        grid = pd.read_csv(
            lines,
            sep=delimiter,
            names=range(max(map(len, head)) + 1),
            dtype=object if is_wide else "string[pyarrow]",
            low_memory=not is_wide,
            na_filter=False,
            skipinitialspace=True,
            quoting=quoting,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{path} cannot be read. Put quotes around cells that hold {delimiter!r}, and double a quote inside one. "
            + str(error).removeprefix("Error tokenizing data. C error: ").strip()
        ) from error
    if len(wide := grid.index[(grid.iloc[:, len(head[header]) :] != "").any(axis=1)]):
        raise InputError(
            f"Row {wide[0]} below the header of {path} has more cells than the header: {grid.iloc[wide[0], 0]!r:.60}. "
            f"Put quotes around cells that hold {delimiter!r}."
        )
    if quoting != csv.QUOTE_NONE and '"' in text and len(grid) < text.strip().count("\n") + 1 - header:
        _refuse_open_quotes(path, lines, delimiter)
    if layout.no_header:
        return numbered(path, grid.iloc[:, : len(head[header])], listener), delimiter
    names = grid.iloc[0].tolist()
    body = with_numbers_parsed(grid[1:], names, words) if is_wide else grid[1:]
    table = below_header(path, names, body, listener)
    for name in filter(None, (find_column(table, layout.label or "label"), find_column(table, layout.id or "id"))):
        table[name] = table[name].replace(f"^'('*{FORMULA})", r"\1", regex=True)  # as halflit guards its own output
    return table, delimiter


def _is_unquoted_tsv(text: str) -> bool:
    """Text corpora have a line for each row, with as many tabs in each, and their quotes are part of the text."""
    tabs = {line.count("\t") for line in text.split("\n") if line.strip()}
    return len(tabs) == 1 and tabs != {0} and bool(STRAY_QUOTE.search(text))


def _refuse_open_quotes(path: Path, lines: io.StringIO, delimiter: str) -> None:
    """A quote that is never closed would swallow the rows after it, up to the next quote."""
    lines.seek(0)
    rows, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    while True:
        try:
            if next(rows, None) is None:
                return
        except csv.Error as error:
            if rows.line_num > line + 1:
                raise InputError(f"Line {line + 1} of {path} opens a quote that it does not close.") from error
        line = rows.line_num
