"""One sheet of an Excel or OpenDocument workbook, each row with the sheet's own number."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl
import python_calamine as calamine

from gkat.data.limits import check_table_size
from gkat.data.names import find
from gkat.data.origin import Origin
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.source import Source
from gkat.io.tables.cells import column_of
from gkat.io.tables.comments import Sample, note_comments
from gkat.io.tables.layout import SAMPLE, IsHeader, first_row, title_note
from gkat.io.tables.rounding import check_rounding
from gkat.io.tables.rows import Table, column_names
from gkat.io.tables.typed import table_of_columns
from gkat.io.tables.unpack import damage_reported
from gkat.notes import note
from gkat.words import listed, shown

_ROLES = {
    "nodes": r"nodes?|vertex|vertices",
    "edges": r"edges?|links?|relationships?",
    "graphs": r"graphs?",
    "examples": r"examples?|labels?",
    "molecules": r"molecules?|compounds?|smiles",
}
_EMPTY = np.array(None)
_PROSE = re.compile(r"(?i)(?:read.?me|notes?|about|cover|instructions|legend|codebook)$")


def read_sheet(raw: bytes, source: Source, is_header: IsHeader, blanks: bool) -> Table:
    with damage_reported(source.name, "workbook"):
        sheet, name = _open(raw, source)
        grid, written = _grid(sheet, name, source.role)
    rows, doubtful = _table_rows(grid, written, name, is_header)
    grid, lines = grid[rows], written[rows]
    grid = grid[:, (grid != _EMPTY).any(axis=0)]
    origin, header = Origin(name, lines, unit="row"), _cells(grid[0])
    if has_header := is_header(header):
        # Sheets that were joined end to end repeat their header.
        body = (grid != grid[0]).any(axis=1) if len(header) > 1 else np.arange(len(grid)) > 0
        grid, origin = grid[body], origin.take(body)
    names = column_names(header if has_header else [""] * len(header))
    columns = list(zip(names, grid.T.tolist(), strict=True))
    table = table_of_columns([pl.Series(n, c, pl.Object) for n, c in columns], origin, has_header)
    floats = (pl.Series(n, [v if type(v) is float else np.nan for v in c]) for n, c in columns)
    check_rounding(table, floats, source.role, sheet=True)
    if blanks and table.frame.width == 1:
        return table.with_blanks(np.setdiff1d(np.arange(lines[0], lines[-1]), written))
    return replace(table, doubtful=doubtful)


def _open(raw: bytes, source: Source) -> tuple[calamine.CalamineSheet, str]:
    """The sheet to read, and what a message calls it."""
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
    except calamine.PasswordError:
        raise InputError(f"{source.path} is protected by a password. Save it without.") from None
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if source.sheet is not None:
        if (name := find(source.sheet, names)) is None:
            raise InputError(
                f"{source.path} has no sheet {shown(source.sheet)}. Its sheets are {listed(names)}."
            )
        return _load(book, name, source), source.name
    visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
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


def _load(book: calamine.CalamineWorkbook, name: str, source: Source) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name)
    except calamine.CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise InputError(
            f"{source.path}: sheet {shown(name)} spans more than the limit of 100,000,000 cells. "
            "Delete any stray cell far from the table, or save it as CSV."
        ) from None


def _grid(sheet: calamine.CalamineSheet, name: str, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The values in the rows that hold any, and their numbers. An error such as #N/A is empty."""
    if sheet.start is None:
        raise InputError(f"{name} has no rows.")
    top, left = sheet.start
    rows = {i: row for i, row in enumerate(sheet.to_python(), top) if row.count("") < len(row)}
    check_table_size(len(rows), sheet.width, name, role)
    cells = [(v.strip() or None) if type(v) is str else v for row in rows.values() for v in row]
    grid, numbers = np.array(cells, object).reshape(-1, sheet.width), np.array(list(rows), np.int64)
    # A cell that is merged downwards stands for each of its rows, as pandas writes an index.
    for (row, column), (last, _) in sheet.merged_cell_ranges or ():
        if row in rows and 0 <= column - left < sheet.width:
            start, stop = numbers.searchsorted([row, last + 1])
            grid[start:stop, column - left] = grid[start, column - left]
    filled = (grid != _EMPTY).any(axis=1)
    return grid[filled], numbers[filled] + 1


def _cells(row: np.ndarray) -> list[str]:
    return spell(column_of(row.tolist())).fill_null("").to_list()


def _table_rows(
    grid: np.ndarray, lines: np.ndarray, name: str, is_header: IsHeader
) -> tuple[np.ndarray, list[int]]:
    """The rows that are neither titles nor comments, and the numbers of the doubtful ones."""
    comment = np.array([bool(re.match(r"[#%]+(?: |$)", str(v))) for v in grid[:, 0]], bool)
    if not len(rows := np.flatnonzero(~comment)):
        raise InputError(f"{name} has no rows.")
    top, width = _cells(grid[rows[:SAMPLE]].ravel()), grid.shape[1]
    sample = [(lines[r], top[i * width : (i + 1) * width]) for i, r in enumerate(rows[:SAMPLE])]
    if start := first_row(sample, is_header):
        note(title_note(name, f"row {lines[rows[start]]}", start))
    begin, above = rows[start], rows[start] - 1
    below = Sample([cells for _, cells in sample[start + 1 :]])
    kept = [r for r in np.flatnonzero(comment) if r > begin and below.fits(_cells(grid[r]))]
    comment[kept] = False
    # A header may start like a comment: `# id`, or `% change`.
    if above >= 0 and comment[above] and not is_header(sample[start][1]):
        names = [grid[above, 0].lstrip("# "), *_cells(grid[above])[1:]]
        if any(names[1:]) and is_header(names):
            begin, comment[above], grid[above, 0] = above, False, names[0] or None
    note_comments(name, dict(zip(lines[comment], grid[comment, 0], strict=True)), "row")
    return begin + np.flatnonzero(~comment[begin:]), lines[kept].tolist()
