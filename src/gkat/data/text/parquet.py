"""The columns of a Parquet file, once the sizes that it declares have passed the limits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from gkat.data import limits
from gkat.data.source import Source
from gkat.data.text.frames import with_index
from gkat.data.text.thrift import read_struct
from gkat.errors import InputError

# Field numbers in parquet.thrift: of the file, of a row group, and of a column's chunk.
_ROWS, _GROUPS, _METADATA = 3, 4, 5
_CHUNKS = 1
_CHUNK_METADATA, _VALUES, _UNPACKED, _PACKED = 3, 5, 6, 7


def is_parquet(raw: bytes) -> bool:
    """The fifth byte tells it from a CSV whose first column is PAR1."""
    return raw.startswith(b"PAR1") and (raw[4:5] in (b"\x15", b"\x19") or raw.endswith(b"\0PAR1"))


def parquet_columns(raw: bytes, source: Source) -> list[pl.Series]:
    """To be called within `damage_reported`."""
    size = int.from_bytes(raw[-8:-4], "little")
    if not raw.endswith(b"PAR1") or size > len(raw) - 12:
        raise ValueError("its end is missing")
    footer = read_struct(raw[-8 - size : -8])
    _check_sizes(footer, len(raw), source)
    frame = pl.read_parquet(raw)
    # A text that the file stores once may stand in every row.
    text = (c.str.len_bytes().cast(pl.UInt64).sum() for c in frame if c.dtype == pl.String)
    limits.check_memory(int(sum(text)), f"{source} holds much text")
    metadata = {pair[1]: pair.get(2) for pair in footer.get(_METADATA, [])}
    index, columns = _pandas_index(frame, metadata.get(b"pandas"))
    return with_index(index, columns, source.role)


@contextmanager
def damage_reported(source: Source, kind: str) -> Iterator[None]:
    """Compiled readers raise all sorts, and a panic of theirs is not even an `Exception`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise InputError(
            f"{source} is a damaged {kind} ({cause}). Copy or export it again."
        ) from None


def _check_sizes(footer: dict[int, Any], packed: int, source: Source) -> None:
    groups = footer.get(_GROUPS, [])
    chunks = [chunk[_CHUNK_METADATA] for group in groups for chunk in group[_CHUNKS]]
    rows, columns = footer[_ROWS], len(chunks) // max(len(groups), 1)
    limits.check_table_size(rows, columns, source.name, source.role)
    sizes = [chunk[field] for chunk in chunks for field in (_VALUES, _UNPACKED, _PACKED)]
    if rows != sum(group[_ROWS] for group in groups) or min(sizes, default=0) < 0:
        raise ValueError("its sizes do not add up")
    unpacked = sum(chunk[_UNPACKED] for chunk in chunks)
    advice = "write it without compression"
    limits.check_unpacked(unpacked, packed, source.name, advice, arrays=True)
    if rows:  # Lists become columns.
        limits.check_table_size(rows, sum(chunk[_VALUES] for chunk in chunks) // rows, source.name)


def _pandas_index(
    frame: pl.DataFrame, metadata: bytes | None
) -> tuple[list[pl.Series], list[pl.Series]]:
    """The index and the other columns. pandas stores an index that is a range as its ends alone."""
    columns, index = {column.name: column for column in frame}, []
    for level in json.loads(metadata).get("index_columns", []) if metadata else []:
        if isinstance(level, dict):
            if len(range(level["start"], level["stop"], level["step"])) == frame.height:
                numbers = np.arange(level["start"], level["stop"], level["step"])
                index.append(pl.Series(str(level["name"] or ""), numbers))
        elif level in columns:
            index.append(columns.pop(level).alias("" if level.startswith("__index_") else level))
    return index, list(columns.values())
