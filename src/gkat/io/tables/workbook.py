"""One sheet of an Excel or OpenDocument workbook, each row with the sheet's own number."""

import io
import re
from typing import Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gkat.data.limits import check_table_size
from gkat.data.names import find, listed
from gkat.data.origin import Origin, shown
from gkat.data.parse.numbers import decimal_mark
from gkat.errors import InputError
from gkat.io.source import Source
from gkat.io.tables.cells import guard_floats, object_cells
from gkat.io.tables.layout import SAMPLE, IsHeader, first_row, title_note
from gkat.io.tables.rounding import SHEET_DIGITS, check_rounding
from gkat.io.tables.rows import Table, numbered
from gkat.io.tables.unpack import damage_reported
from gkat.notes import note

_ROLES = {
    "nodes": r"nodes?|vertex|vertices",
    "edges": r"edges?|links?|relationships?",
    "graphs": r"graphs?",
    "molecules": r"molecules?|compounds?|smiles",
}
_PROSE = re.compile(r"(?i)(?:read.?me|notes?|about|cover|instructions|legend|codebook)$")


def read_sheet(raw: bytes, source: Source, is_header: IsHeader, blanks: bool) -> Table:
    with damage_reported(source.name, "workbook"):
        sheet, name = _open(raw, source)
        grid, lines = _grid(sheet, name, source.role)
    text, floats = object_cells(grid.ravel().tolist())
    floats, width = floats.reshape(grid.shape), grid.shape[1]
    frame = pl.DataFrame({str(i): text.gather_every(width, i) for i in range(width)})
    filled = np.any([column.is_not_null().to_numpy() for column in frame], axis=0)
    rows, written = _table_rows(frame, filled, lines, name, is_header), lines[filled]
    frame, floats, grid, lines = frame[rows], floats[rows], grid[rows], lines[rows]

    typed = enumerate(frame.head(1000))
    decimal = decimal_mark(
        pl.DataFrame([c.set(pl.Series(floats[:1000, i]), None) for i, c in typed])
    )
    columns = [guard_floats(c, floats[:, i], decimal == ",") for i, c in enumerate(frame)]
    used = [i for i, column in enumerate(columns) if column.null_count() < len(column)]
    origin = Origin(name, lines, decimal=decimal or ".", unit="row")
    table = Table(numbered(pl.DataFrame([columns[i] for i in used]), name), origin)
    if is_header([cell or "" for cell in table.frame.row(0)]):
        table = table.with_header()

    assert table.origin.lines is not None
    values = np.where(floats, grid, np.nan)[np.searchsorted(lines, table.origin.lines)]
    named = zip(table.frame.columns, values[:, used].astype(np.float64).T, strict=True)
    long = (pl.Series(n, numbers) for n, numbers in named if (abs(numbers) >= SHEET_DIGITS).any())
    check_rounding(table, long, source.role, sheet=True)
    if blanks and table.frame.width == 1:
        return table.with_blanks(np.setdiff1d(np.arange(lines[0], lines[-1]), written))
    return table


def _open(raw: bytes, source: Source) -> tuple[CalamineSheet, str]:
    """The sheet to read, and what a message calls it."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    except PasswordError:
        raise InputError(f"{source.path} is protected by a password. Save it without.") from None
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if source.sheet is not None:
        if (name := find(source.sheet, names)) is None:
            raise InputError(
                f"{source.path} has no sheet {shown(source.sheet)}. Its sheets are {listed(names)}."
            )
        return _load(book, name, source), source.name
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    role = rf"(?i)(?<![a-z])(?:{_ROLES.get(source.role, source.role)})(?:list|table|data)?(?![a-z])"
    fitting = [name for name in visible if re.search(role, name)]
    for candidates in fitting, [name for name in visible if not _PROSE.match(name)], visible:
        full = [sheet for name in candidates if (sheet := _load(book, name, source)).start]
        if len(full) == 1:
            return full[0], source.name + f":{full[0].name}" * (len(names) > 1)
    if not full:
        raise InputError(f"{source} has no rows.")
    raise InputError(
        f"{source} has the sheets {listed([sheet.name for sheet in full])}. Name the one that "
        f"holds the {source.role}, as in {f'{source}:{full[0].name}'!r}."
    )


def _load(book: CalamineWorkbook, name: str, source: Source) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise InputError(
            f"{source.path}: sheet {shown(name)} spans more than the limit of 100,000,000 cells. "
            "Delete any stray cell far from the table, or save it as CSV."
        ) from None


def _grid(sheet: CalamineSheet, name: str, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The values in the rows that hold any, and their numbers. An error such as #N/A is empty."""
    if sheet.start is None:
        raise InputError(f"{name} has no rows.")
    top, left = sheet.start
    rows: list[list[Any]] = sheet.to_python()
    # A cell that is merged downwards stands for each of its rows, as pandas writes an index.
    for (row, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= row - top < len(rows) and 0 <= column - left < sheet.width:
            for below in rows[row - top + 1 : last - top + 1]:
                if below.count("") < len(below):
                    below[column - left] = rows[row - top][column - left]
    filled = [i for i, row in enumerate(rows) if row.count("") < len(row)]
    check_table_size(len(filled), sheet.width, name, role)
    grid = np.array([rows[i] for i in filled], dtype=object).reshape(len(filled), sheet.width)
    return grid, np.array(filled, np.int64) + top + 1


def _table_rows(
    frame: pl.DataFrame,
    filled: np.ndarray,
    lines: np.ndarray,
    name: str,
    is_header: IsHeader,
) -> np.ndarray:
    """The rows that are neither empty nor titles nor comments."""
    comment = frame.to_series(0).str.contains(r"^[#%]+(?: |$)").fill_null(False).to_numpy()
    if not len(rows := np.flatnonzero(filled & ~comment)):
        raise InputError(f"{name} has no rows.")

    def cells(row: int) -> list[str]:
        return [cell or "" for cell in frame.row(int(row))]

    start = first_row([(lines[row], cells(row)) for row in rows[:SAMPLE]], is_header)
    if start:
        note(title_note(name, f"row {lines[rows[start]]}", start))
    rows, above = rows[start:], rows[start] - 1
    # A header may start like a comment: `# id`, or `% change`.
    if above >= 0 and comment[above] and not is_header(cells(rows[0])):
        names = [cells(above)[0].lstrip("# "), *cells(above)[1:]]
        if any(names[1:]) and is_header(names):
            frame[int(above), 0] = names[0] or None
            return np.append(above, rows)
    return rows
