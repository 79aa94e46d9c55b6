"""Tables as the CSV files that gkat writes."""

from io import BytesIO

import polars as pl


def csv_bytes(table: pl.DataFrame) -> bytes:
    """Not by way of a string, which would hold a large table twice."""
    table.write_csv(content := BytesIO())
    return content.getvalue()
