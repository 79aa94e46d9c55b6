"""One table, given as a dict of columns, in each format that is read."""

import csv
import datetime as dt
import gzip
import io
import zipfile

import pandas as pd
import polars as pl
import xlsxwriter

from gkat.data.parse.text import spell
from gkat.io.source import table_source
from gkat.io.tables.table import read_table


def rows_of(columns):
    return [list(columns), *zip(*columns.values(), strict=True)]


def as_csv(columns, encoding="utf-8", **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows_of(columns))
    return out.getvalue().encode(encoding)


def as_parquet(columns, **options):
    pl.DataFrame(columns).write_parquet(out := io.BytesIO(), **options)
    return out.getvalue()


def as_workbook(edit=None, **sheets):
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(out := io.BytesIO(), options) as book:
        book.set_properties({"created": dt.datetime(2024, 1, 1)})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
        if edit:
            edit(sheet)
    return out.getvalue()


def as_zip(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


FORMATS = {
    "gzip": lambda c: gzip.compress(as_csv(c), mtime=0),
    "zip": lambda c: as_zip({"README.txt": "", "__MACOSX/._t.csv": "", "d/t.csv": as_csv(c)}),
    "parquet": as_parquet,
    "xlsx": lambda c: as_workbook(Sheet1=rows_of(c)),
    "pandas": pd.DataFrame,
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas nullable": lambda c: pd.DataFrame(c, dtype=object).convert_dtypes(),
    "pandas categories": lambda c: pd.DataFrame(c).astype("category"),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
}


def stored(content, path):
    if not isinstance(content, bytes):
        return content
    path.write_bytes(content)
    return path


def load(content, folder=None, role="nodes", sheet="", blanks=False):
    """The table in these bytes or this frame. Its header is known by `id` or `source`."""
    if isinstance(content, bytes):
        content = f"{stored(content, folder / 'table')}{sheet and ':'}{sheet}"
    return read_table(
        table_source(content, role),
        lambda cells: "id" in cells or "source" in cells,
        blanks,
    )


def cells(table):
    """As a CSV file would hold them."""
    return {column.name: spell(column).to_list() for column in table.frame}
