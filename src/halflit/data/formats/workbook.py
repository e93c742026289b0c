"""Spreadsheets: xlsx, xls and ods."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from halflit.data.formats.grid import HEAD_ROWS, below_header, find_header, numbered
from halflit.data.frames import name_key
from halflit.data.limits import check_packing
from halflit.errors import InputError, first_few
from halflit.progress import Listener


def read_workbook(
    path: Path, expected: Collection[str], listener: Listener, *, no_header: bool = False
) -> pd.DataFrame:
    """The first visible sheet that names most of the `expected` columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with suppress(BadZipFile), ZipFile(path) as archive:  # .xls is no zip file
        check_packing(path, sum(member.file_size for member in archive.infolist()))
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = {
                name: rows
                for name in names
                if (rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python())
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a spreadsheet: {error}") from error
    if not sheets:
        raise InputError(f"{path} has no rows.")

    def merit(name: str) -> tuple[int, bool]:
        cells = {name_key(cell) for row in sheets[name][:HEAD_ROWS] for cell in row}
        return len(cells.intersection(map(name_key, expected))), 10 * len(sheets[name]) > max(map(len, sheets.values()))

    rows = sheets.pop(chosen := max(sheets, key=merit))
    if sheets:
        listener.notice(f"Read the sheet {chosen!r} of {path.name}, and left out {first_few(map(repr, sheets))}.")
    header = 0 if no_header else find_header(path, rows[:HEAD_ROWS], expected, listener)
    grid = pd.DataFrame([list(map(_as_shown, row)) for row in rows[header:]], dtype=object)
    return numbered(path, grid, listener) if no_header else below_header(path, grid.iloc[0], grid[1:], listener)


def _as_shown(cell: Any) -> Any:
    """A spreadsheet stores 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
