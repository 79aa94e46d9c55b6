"""The columns of a pandas or polars frame. Neither pandas nor pyarrow is imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gkat.data.limits import check_table_size
from gkat.errors import InputError
from gkat.io.source import Source

# A name that says id, so that the column is never learnt from.
UNNAMED_INDEX = "row_id"


def frame_columns(source: Source) -> list[pl.Series]:
    frame = source.frame
    if isinstance(frame, pl.LazyFrame):
        try:
            frame = frame.collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{source} cannot be collected: {cause}.") from None
    check_table_size(frame.shape[0], frame.shape[1], source.name, source.role)
    if isinstance(frame, pl.DataFrame):
        return frame.get_columns()
    columns = [_column(_name(label), values) for label, values in frame.items()]
    index = [
        _column(_name(label), frame.index.get_level_values(level).to_series())
        for level, label in enumerate(frame.index.names)
    ]
    return with_index(index, columns, source.role)


def with_index(
    index: Sequence[pl.Series], columns: Sequence[pl.Series], role: str
) -> list[pl.Series]:
    """Put first the levels of a pandas index, whose names may be empty, unless they say nothing."""
    if len(index) == 1 and not index[0].name and index[0].dtype.is_integer():
        numbers = index[0].to_numpy()
        # What filtering or concatenating leaves behind names no edge, and no node twice.
        default = np.array_equal(numbers, np.arange(len(numbers)))
        if default or role == "edges" or index[0].n_unique() < len(numbers):
            return list(columns)
    given, levels = {column.name: column for column in columns}, []
    for i, level in enumerate(index):
        name = level.name or (UNNAMED_INDEX if len(index) == 1 else f"level_{i}")
        # As after set_index(drop=False).
        if name not in given or given[name].to_list() != level.to_list():
            levels.append(level.alias(name))
    return [*levels, *columns]


def _name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    text = "_".join(str(part) for part in parts if part is not None and str(part))
    return text.encode(errors="replace").decode()


def _column(name: str, values: Any) -> pl.Series:
    dtype = values.dtype
    if dtype.name == "category":
        categories = _column(name, values.cat.categories.to_series())
        if categories.dtype != pl.Object and len(categories):
            codes = pl.Series(values.cat.codes.to_numpy(np.int64))
            return categories.gather(codes.replace(-1, None))
    elif getattr(dtype, "tz", None) is not None:
        return _column(name, values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    elif isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return _plain(name, values.to_numpy())
    elif getattr(dtype, "numpy_dtype", np.dtype(object)).kind in "biuf":
        filled = _plain(name, values.to_numpy(dtype.numpy_dtype, na_value=0))
        return filled.scatter(np.flatnonzero(values.isna()), None)
    objects = np.where(values.isna(), np.array(None), values.astype(object).to_numpy()).tolist()
    return pl.Series(name, objects, dtype=pl.Object if objects else pl.String)


def _plain(name: str, array: np.ndarray) -> pl.Series:
    """In a type that polars has."""
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind in "mM" and np.datetime_data(dtype)[0] == "s":
        dtype = np.dtype(f"{dtype.kind}8[ms]")
    elif dtype.kind == "f" and dtype.itemsize not in (4, 8):
        dtype = np.dtype(np.float64)
    return pl.Series(name, array.astype(dtype))
