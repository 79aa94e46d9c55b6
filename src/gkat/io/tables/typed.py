"""Typed columns as a table, with lists and structs spread over several columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.limits import check_table_size
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import decimal_mark
from gkat.data.parse.text import normalised
from gkat.errors import InputError
from gkat.io.tables.binary import decoded
from gkat.io.tables.cells import column_of
from gkat.io.tables.rows import Table, bad_name, trimmed
from gkat.io.tables.unusable import emptied
from gkat.words import counted, shown


def table_of_columns(columns: Sequence[pl.Series], origin: Origin, has_header: bool) -> Table:
    """Numbers, dates and booleans keep their types. Categories become text."""
    try:
        flat = [part for column in columns for part in _spread(column, origin)]
        check_table_size(len(columns[0]), len(flat), origin.name)
        if cause := bad_name([column.name for column in flat]):
            raise InputError(f"{origin.name}: {cause}")
        texts = [_text_cells(c.head(1000)) for c in flat if c.dtype in (pl.String, pl.Object)]
        decimal = decimal_mark(pl.DataFrame(texts)) or "."
        for i, column in enumerate(flat):
            if column.dtype == pl.Object:
                flat[i] = column_of(column.to_list(), decimal == ",").alias(column.name)
    except UnicodeError as error:
        raise InputError(f"{origin.name} holds text that is not Unicode: {error}.") from None
    frame = trimmed(pl.DataFrame([normalised(column) for column in flat]))
    return Table(frame, replace(origin, decimal=decimal), has_header)


def _text_cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    return pl.Series(column.name, [v if isinstance(v, str) else None for v in column], pl.String)


def _spread_objects(name: str, values: list[Any], origin: Origin) -> Iterator[pl.Series]:
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        yield pl.Series(name, values, dtype=pl.String)
    elif types == {bytes}:
        yield from _spread(pl.Series(name, values, dtype=pl.Binary), origin)
    elif any(issubclass(cls, bytes | bytearray | memoryview) for cls in types):
        yield _binary(name, len(values), origin)
    elif all(issubclass(cls, dict) for cls in types):
        keys = dict.fromkeys(key for value in values for key in value or ())
        check_table_size(len(values), len(keys), f"{origin.name}: column {shown(name)}")
        for key in keys:
            field = [(value or {}).get(key) for value in values]
            yield from _spread_objects(f"{name}_{key}", field, origin)
    elif (vectors := _vectors(values)) is not None:
        yield from _spread_list(name, vectors, origin)
    else:
        yield pl.Series(name, values, dtype=pl.Object)


def _vectors(values: Sequence[Any]) -> pl.Series | None:
    """A list column, if each value is a list, an array or a tensor of numbers."""
    # Tuples stay text: they are the ids of a grid's nodes more often than vectors.
    if not all(v is None or isinstance(v, list) or getattr(v, "ndim", 0) for v in values):
        return None
    try:
        rows = [np.asarray(v).ravel() for v in values if v is not None]
        filled = [row for row in rows if len(row)]
        numbers = np.concatenate(filled) if filled else np.empty(0)
        if numbers.dtype == object:
            numbers = numbers.astype(np.float64)
    except (ValueError, TypeError, RuntimeError):
        return None
    if numbers.dtype.kind not in "biuf":
        return None
    flat = pl.Series(numbers)
    slices = map(flat.slice, np.cumsum([0, *map(len, rows)]).tolist(), map(len, rows))
    return pl.Series(
        [flat[:0] if v is None else next(slices) for v in values], dtype=pl.List(flat.dtype)
    )


def _spread(column: pl.Series, origin: Origin) -> Iterator[pl.Series]:
    name, dtype = column.name, column.dtype
    if dtype == pl.Object:
        yield from _spread_objects(name, column.to_list(), origin)
    elif dtype == pl.Binary:
        text = decoded(column)
        yield _binary(name, len(column), origin) if text is None else text
    elif isinstance(dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _spread(field.alias(f"{name}_{field.name}"), origin)
    elif isinstance(dtype, pl.List | pl.Array):
        lists = column.alias("list").cast(pl.List(dtype.inner))
        yield from _spread_list(name, lists, origin)
    elif dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.Boolean, pl.String):
        yield column
    elif hasattr(dtype, "ext_storage"):
        yield from _spread(column.ext.storage(), origin)
    elif dtype in (pl.Categorical, pl.Enum, pl.Null):
        yield column.cast(pl.String)
    else:
        yield _as_python(name, column)


def _as_python(name: str, column: pl.Series) -> pl.Series:
    """A list or a map as Python writes it."""
    return pl.Series(name, [str(value) if value else None for value in column.to_list()], pl.String)


def _spread_list(name: str, lists: pl.Series, origin: Origin) -> Iterator[pl.Series]:
    """Vectors get a column a value. Other lists, such as tags, are one cell of text."""
    assert isinstance(lists.dtype, pl.List)
    inner = leaf = lists.dtype.inner
    while isinstance(leaf, pl.List | pl.Array):
        leaf = leaf.inner
    if leaf == pl.Binary:
        yield _binary(name, len(lists), origin)
        return
    sizes = lists.list.len().replace(0, None)
    known = sizes.drop_nulls()
    width = known.mode().max() if len(known) else 0
    assert isinstance(width, int)
    odd = first(sizes != width)
    if odd is not None and leaf.is_float():
        cause = f"column {shown(name)} holds {counted(sizes[odd], 'number')}"
        fault = origin.error(odd, f"{cause}, but other rows hold {width:,}")
        yield emptied(name, len(lists), str(fault), "give each row as many")
        return
    if not width or odd is not None or not (leaf.is_numeric() or leaf == pl.Boolean):
        yield _as_python(name, lists)
        return
    check_table_size(len(lists), width, f"{origin.name}: column {shown(name)}")
    vectors = lists.filter(sizes.is_not_null()).cast(pl.Array(inner, width))
    frame = vectors.arr.to_struct([f"{name}_{i}" for i in range(width)]).struct.unnest()
    if sizes.has_nulls():
        frame = frame.select(pl.all().gather((sizes * 0 + 1).cum_sum() - 1))
    for part in frame:
        yield from _spread(part, origin)


def _binary(name: str, rows: int, origin: Origin) -> pl.Series:
    fault = f"{origin.name}: column {shown(name)} holds binary data"
    return emptied(name, rows, fault, "convert it to text")
