"""Bytes that stand for something: polars drops a Parquet column's UUID or JSON annotation."""

import polars as pl

_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_UUID = r"^(.{8})(.{4})(.{4})(.{4})"


def decoded(column: pl.Series) -> pl.Series | None:
    """As text if every cell is text, or else as UUIDs if every cell has their 16 bytes."""
    try:
        text = column.cast(pl.String)
        if not text.str.contains(_CONTROLS).any():
            return text
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        pass
    if (column.bin.size() == 16).all():
        return column.bin.encode("hex").str.replace(_UUID, "${1}-${2}-${3}-${4}-")
    return None
