"""Vectors that a text file holds in one cell, as DGL, numpy and pandas write them."""

import numpy as np
import polars as pl

from gkat.data.origin import Origin, first
from gkat.data.parse.text import is_missing
from gkat.words import shown


def _split(text: pl.Series) -> pl.Series:
    bare = text.set(is_missing(text), None).str.replace(r"(?s)^\w*\(\[(.*)\].*\)$", "${1}")
    return bare.str.extract_all(r"[^\s,;|()\[\]{}]+")


def vector_width(column: pl.Series) -> int | None:
    """How many numbers each cell holds, if that is the same throughout and more than one."""
    if column.dtype != pl.String:
        return None
    for cells in column.head(100), column:
        lists = _split(cells).drop_nulls()
        widths, numbers = lists.list.len().unique(), lists.explode().cast(pl.Float64, strict=False)
        if len(widths) > 1 or numbers.has_nulls():
            return None
    # Whole numbers with spaces between them are more likely a telephone's.
    marked = column.str.contains(r"[.,;|\[]").any()
    return widths[0] if marked and len(widths) and widths[0] > 1 else None


def parse_vectors(column: pl.Series, width: int, origin: Origin) -> np.ndarray:
    """[rows, width], NaN where a value is missing."""
    lists = _split(column.cast(pl.String))
    numbers = lists.list.eval(pl.element().cast(pl.Float64, strict=False))
    if (
        row := first((numbers.list.drop_nulls().list.len() != width) | (lists.list.len() != width))
    ) is not None:
        raise origin.error(
            row,
            f"column {shown(column.name)} holds {width:,} numbers a cell, but "
            f"{shown(column[row])} does not. Correct the cell, or empty it.",
        )
    values = np.full((len(column), width), np.nan)
    known = numbers.drop_nulls().cast(pl.Array(pl.Float64, width)).to_numpy()
    values[numbers.is_not_null().to_numpy()] = np.where(np.isfinite(known), known, np.nan)
    return values
