"""A frame of typed columns as a table of text cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.limits import check_table_size
from gkat.data.origin import Origin, counted, first, shown
from gkat.data.parse.numbers import decimal_mark
from gkat.data.parse.text import unambiguous
from gkat.errors import InputError
from gkat.io.tables.cells import guard_floats, object_cells, typed_cells
from gkat.io.tables.rows import Table, bad_name

# Columns of one type are converted together, since a call costs as much as a thousand cells.
_BATCH = 1_000_000


def table_of(frame: pl.DataFrame, origin: Origin) -> Table:
    """The table that a CSV of this frame would give, row for row.

    Lists and structs spread over columns. Rows are counted from 1 unless `origin` has lines.
    """
    return table_of_columns(frame.get_columns(), origin)


def table_of_columns(columns: Sequence[pl.Series], origin: Origin) -> Table:
    height = len(columns[0]) if columns else 0
    if origin.lines is None:
        origin = replace(origin, lines=np.arange(1, height + 1), unit="row")
    try:
        return _table(columns, height, origin)
    except UnicodeError as error:
        raise InputError(f"{origin.name} holds text that is not Unicode: {error}.") from None


def _table(columns: Sequence[pl.Series], height: int, origin: Origin) -> Table:
    named = (c.alias(c.name.strip() or f"column_{i + 1}") for i, c in enumerate(columns))
    flat = [part for column in named for part in _spread(column, origin)]
    check_table_size(height, len(flat), origin.name)
    if cause := bad_name([column.name for column in flat]):
        raise InputError(f"{origin.name}: {cause}")

    decimal = decimal_mark(pl.DataFrame([c for c in flat if c.dtype == pl.String])) or "."
    cells, groups = {}, defaultdict(list)
    for column in flat:
        if column.dtype == pl.Object:
            cells[column.name] = guard_floats(*object_cells(column.to_list()), decimal == ",")
        else:
            groups[column.dtype].append(column)
    step = _BATCH // (height + 1) + 1
    for dtype, group in groups.items():
        for batch in (group[i : i + step] for i in range(0, len(group), step)):
            text = typed_cells(pl.concat(batch, rechunk=len(batch) > 1))
            if decimal == "," and dtype != pl.String:
                text = unambiguous(text)
            cells |= {c.name: text.slice(i * height, height) for i, c in enumerate(batch)}
    frame = pl.DataFrame([cells[column.name].alias(column.name) for column in flat])
    return Table(frame, replace(origin, separator=None, decimal=decimal), has_header=True)


def _spread_objects(name: str, values: list[Any], origin: Origin) -> Iterator[pl.Series]:
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, bytes | bytearray | memoryview) for kind in kinds):
        raise _binary(name, origin.name)
    if kinds <= {str}:
        yield pl.Series(name, values, dtype=pl.String)
    elif all(issubclass(kind, dict) for kind in kinds):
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
    flat, sizes, start, lists = pl.Series(numbers), map(len, rows), 0, []
    for value in values:
        size = 0 if value is None else next(sizes)
        lists.append(flat.slice(start, size))
        start += size
    return pl.Series(lists, dtype=pl.List(flat.dtype))


def _spread(column: pl.Series, origin: Origin) -> Iterator[pl.Series]:
    name, dtype = column.name, column.dtype
    if dtype == pl.Object:
        yield from _spread_objects(name, column.to_list(), origin)
    elif dtype == pl.Binary:
        raise _binary(name, origin.name)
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
        yield _as_written(name, column)


def _as_written(name: str, column: pl.Series) -> pl.Series:
    """A list or a map as Python writes it."""
    return pl.Series(name, [str(value) if value else None for value in column.to_list()], pl.String)


def _spread_list(name: str, lists: pl.Series, origin: Origin) -> Iterator[pl.Series]:
    """Vectors get a column a value. Other lists, such as tags, are one cell of text."""
    assert isinstance(lists.dtype, pl.List)
    inner = leaf = lists.dtype.inner
    while isinstance(leaf, pl.List | pl.Array):
        leaf = leaf.inner
    if leaf == pl.Binary:
        raise _binary(name, origin.name)
    sizes = lists.list.len().replace(0, None)
    known = sizes.drop_nulls()
    width = known.mode().max() if len(known) else 0
    assert isinstance(width, int)
    odd = first(sizes != width)
    if odd is not None and leaf.is_float():
        raise origin.error(
            odd,
            f"column {shown(name)} holds {counted(sizes[odd], 'number')}, but other rows hold "
            f"{width:,}. Give each row as many, or remove the column.",
        )
    if not width or odd is not None or not (leaf.is_numeric() or leaf == pl.Boolean):
        yield _as_written(name, lists)
        return
    check_table_size(len(lists), width, f"{origin.name}: column {shown(name)}")
    vectors = lists.filter(sizes.is_not_null()).cast(pl.Array(inner, width))
    frame = vectors.arr.to_struct([f"{name}_{i}" for i in range(width)]).struct.unnest()
    if sizes.has_nulls():
        frame = frame.select(pl.all().gather((sizes * 0 + 1).cum_sum() - 1))
    for part in frame:
        yield from _spread(part, origin)


def _binary(name: str, where: str) -> InputError:
    return InputError(
        f"{where}: column {shown(name)} holds binary data. Convert it to text, or remove it."
    )
