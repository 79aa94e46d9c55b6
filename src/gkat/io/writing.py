"""Tables as the CSV files that gkat writes, in which a spreadsheet finds no formula to run."""

from io import BytesIO

import polars as pl

from gkat.notes import note
from gkat.words import counted, shown

_ACTIVE = r"^[=+\-@\t\r]"
_PLAIN = r"^[+\-@\t\r](?:\w*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)$"


def csv_bytes(table: pl.DataFrame, raw: bool = False) -> bytes:
    """Unless `raw`, an apostrophe goes before text that could be a formula, and a note says so."""
    header = pl.Series(table.columns, dtype=pl.String)
    if not raw:
        texts = table.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
        found = [(column, _formulas(column)) for column in (header, *texts)]
        header, *columns = (_as_text(column, rows) for column, rows in found)
        table = table.with_columns(columns)
        if examples := [column[rows[0]] for column, rows in found if len(rows)]:
            note(
                f"The CSV output has an apostrophe before {shown(examples[0])}, so that a "
                "spreadsheet does not run it as a formula "
                f"({counted(sum(len(rows) for _, rows in found), 'such cell')} in all). "
                "For the exact text, pass --raw, or use the table that Python returns."
            )
    content = BytesIO()  # Not a string, which would hold a large table twice.
    # The header is a row of its own, since `=a` and `'=a` have become one name.
    pl.DataFrame([header.to_list()], orient="row").write_csv(content, include_header=False)
    table.write_csv(content, include_header=False)
    return content.getvalue()


def _formulas(text: pl.Series) -> pl.Series:
    rows = text.str.contains(_ACTIVE).arg_true()
    return rows.filter(~text.gather(rows).str.contains(_PLAIN))


def _as_text(text: pl.Series, rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return text
    return text.clone().scatter(rows, "'" + text.gather(rows))
