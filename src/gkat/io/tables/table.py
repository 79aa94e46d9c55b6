"""A file or a frame, in any format, as a table."""

import numpy as np
import polars as pl

from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.source import Source
from gkat.io.tables.delimited import read_delimited
from gkat.io.tables.frames import frame_columns
from gkat.io.tables.layout import IsHeader
from gkat.io.tables.parquet import folder_columns, is_parquet, parquet_columns
from gkat.io.tables.rounding import check_rounding
from gkat.io.tables.rows import Table, column_names
from gkat.io.tables.typed import table_of_columns
from gkat.io.tables.unpack import ZIP, read_bytes
from gkat.io.tables.workbook import read_sheet
from gkat.words import shown

_XLS = b"\xd0\xcf\x11\xe0"


def read_table(source: Source, is_header: IsHeader, blanks: bool = False) -> Table:
    """Read a table, whose content tells its format.

    The first row of a text file or a sheet becomes the header if `is_header` knows its names.
    With `blanks`, a blank line inside a table of one column is an empty cell, and stays a row.
    """
    if source.path is None:
        return _typed(frame_columns(source), source, blanks)
    if source.path.is_dir():
        return _typed(folder_columns(source.path, source), source, blanks)
    contents = [read_bytes(source.path)]
    if contents[0].startswith((ZIP, _XLS)):
        return read_sheet(contents.pop(), source, is_header, blanks)
    if source.sheet is not None:
        raise InputError(
            f"{source.path} is not a workbook, so it has no sheet {shown(source.sheet)}."
        )
    if is_parquet(contents[0]):
        return _typed(parquet_columns(contents.pop(), source), source, blanks)
    return read_delimited(source, contents, is_header, blanks)


def _typed(columns: list[pl.Series], source: Source, blanks: bool) -> Table:
    if not (names := [column.name for column in columns]):
        raise InputError(f"{source} has no columns.")
    # These are what pandas and polars call the columns of an array, or of a file without a header.
    unnamed = source.role == "edges" and any(
        names == [f"{stem}{i + start}" for i in range(len(names))]
        for stem, start in (("", 0), ("column_", 0), ("column_", 1))
    )
    names = column_names([""] * len(names) if unnamed else names)
    columns = [column.alias(name) for column, name in zip(columns, names, strict=True)]
    origin = Origin(source.name, np.arange(1, len(columns[0]) + 1), unit="row")
    table = table_of_columns(columns, origin, has_header=not unnamed)
    check_rounding(table, [column for column in columns if column.dtype.is_float()], source.role)
    return table if blanks and table.frame.width == 1 else table.without_empty_rows()
