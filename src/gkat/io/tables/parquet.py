"""The columns of a Parquet file, once the sizes that it declares have passed the limits."""

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gkat.data import limits
from gkat.data.names import listed
from gkat.errors import InputError
from gkat.io.source import Source
from gkat.io.tables.frames import with_index
from gkat.io.tables.parts import partitions, require_parts
from gkat.io.tables.thrift import read_struct
from gkat.io.tables.unpack import read_bytes

# Field numbers in parquet.thrift: of the file, of a row group, and of a column's chunk.
_ROWS, _GROUPS, _METADATA = 3, 4, 5
_CHUNKS = 1
_CHUNK_METADATA, _VALUES, _UNPACKED, _PACKED = 3, 5, 6, 7
_DATA_START, _DICTIONARY_START = 9, 11
# And of a page, whose data or dictionary part begins with its count of values.
_PAGE_UNPACKED, _PAGE_PACKED, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_STDERR = threading.Lock()


def is_parquet(raw: bytes) -> bool:
    """The fifth byte tells it from a CSV whose first column is PAR1."""
    return raw.startswith(b"PAR1") and (raw[4:5] in (b"\x15", b"\x19") or raw.endswith(b"\0PAR1"))


def parquet_columns(raw: bytes, source: Source) -> list[pl.Series]:
    """To be called within `damage_reported`."""
    return with_index(*_index_and_columns(raw, source), source.role)


def folder_columns(folder: Path, source: Source) -> list[pl.Series]:
    """The columns of a folder's part files, end to end."""
    parts = require_parts(folder)
    indexes, frames, rows = [], [], 0
    for part in parts:
        file = replace(source, name=str(part))
        with damage_reported(file, "Parquet file"):
            index, columns = _index_and_columns(read_bytes(part), file)
            frame = pl.DataFrame(columns)
        cells = {k: v for k, v in partitions(part, folder).items() if k not in frame.columns}
        frame = frame.with_columns(pl.lit(v, pl.String).alias(k) for k, v in cells.items())
        indexes.append(index)
        frames.append(frame)
        odd = {c.name for c in (*index, *frame)} ^ {c.name for c in (*indexes[0], *frames[0])}
        if odd or len(index) != len(indexes[0]):
            raise InputError(
                f"{part} and {parts[0]} are not parts of one table: only one has the column "
                f"{listed(sorted(odd))}. Pass each table by its name."
            )
        rows += frame.height
        limits.check_table_size(rows, frame.width, source.name, source.role)
    try:
        whole = pl.concat(frames, how="diagonal_relaxed")
        index = [pl.concat(levels) for levels in zip(*indexes, strict=True)]
    except pl.exceptions.PolarsError:
        raise InputError(
            f"The files in {folder} give a column different types. Export the table again."
        ) from None
    return with_index(index, whole.get_columns(), source.role)


def _index_and_columns(raw: bytes, source: Source) -> tuple[list[pl.Series], list[pl.Series]]:
    size = int.from_bytes(raw[-8:-4], "little")
    if not raw.endswith(b"PAR1") or size > len(raw) - 12:
        raise ValueError("its end is missing")
    footer, _ = read_struct(raw[-8 - size : -8], 0)
    _check_sizes(footer, len(raw), source)
    for group in footer.get(_GROUPS, []):
        for chunk in group[_CHUNKS]:
            _check_pages(raw, chunk[_CHUNK_METADATA])
    with _quiet_on_failure():
        frame = pl.read_parquet(raw)
    # A text that the file stores once may stand in every row.
    text = (c.str.len_bytes().cast(pl.UInt64).sum() for c in frame if c.dtype == pl.String)
    limits.check_memory(int(sum(text)), f"{source} holds much text")
    metadata = {pair[1]: pair.get(2) for pair in footer.get(_METADATA, [])}
    return _pandas_index(frame, metadata.get(b"pandas"))


@contextmanager
def _quiet_on_failure() -> Iterator[None]:
    """Rust prints a panic straight to standard error, so that is held back until all is well."""
    with _STDERR, ExitStack() as stack:
        held = None
        with suppress(OSError):  # There may be no standard error, or nowhere to write.
            real = stack.enter_context(os.fdopen(os.dup(2), "wb"))
            held = stack.enter_context(tempfile.TemporaryFile())
            os.dup2(held.fileno(), 2)
            stack.callback(os.dup2, real.fileno(), 2)
        yield
        if held is not None:
            held.seek(0)
            real.write(held.read())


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
        if not isinstance(error, Exception):  # A panic's text is about the reader's own code.
            cause = "its data cannot be decoded"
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


def _check_pages(raw: bytes, chunk: dict[int, Any]) -> None:
    """polars allocates what a page declares, and a failed allocation kills the process."""
    position, left = chunk[_DATA_START], chunk[_VALUES]
    if (dictionary := chunk.get(_DICTIONARY_START, 0)) > 0:
        position = min(position or dictionary, dictionary)
    while left:
        page, position = read_struct(raw, position)
        values = page.get(_DATA, page.get(_DATA_V2, {})).get(1, 0)
        entries = page.get(_DICTIONARY, {}).get(1, 0)
        if min(values, entries, page[_PAGE_UNPACKED], page[_PAGE_PACKED]) < 0 or values > left:
            raise ValueError("a page's sizes do not add up")
        position, left = position + page[_PAGE_PACKED], left - values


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
