"""Parquet's INTERVAL columns. polars panics on a file that has one, but reads its plain bytes."""

import re

import numpy as np
import polars as pl

# A column of the schema, in Thrift's compact protocol: bytes of a fixed length, which is 12, then
# any repetition, and the length of its name.
_TWELVE_BYTES = re.compile(rb"\x15\x0e\x15\x18\x15[\x00\x02\x04]\x18([\x01-\x7f])")
_INTERVAL = b"\x25\x2a"  # after the name: two fields on, converted_type = 21
_ONE_FIELD = 0x10
_DAY = 86_400


def unmarked(raw: bytes) -> tuple[bytes, set[str]]:
    """The file with its intervals as plain bytes, and the names of those columns."""
    start = max(len(raw) - 8 - int.from_bytes(raw[-8:-4], "little"), 0)
    footer, names = bytearray(raw[start:]), set()
    for column in _TWELVE_BYTES.finditer(raw[start:]):
        end = column.end() + column[1][0]
        if footer[end : end + 2] == _INTERVAL:
            names.add(footer[column.end() : end].decode())
            # The mark moves to the next field, `scale`, which only decimals use. Fields are
            # numbered from the one before, so any that follows is one nearer.
            footer[end] += _ONE_FIELD
            footer[end + 2] -= _ONE_FIELD if footer[end + 2] else 0
    return (raw[:start] + footer if names else raw), names


def in_seconds(column: pl.Series) -> pl.Series:
    """From months, days and milliseconds. A month has 30 days, as in DuckDB and PostgreSQL."""
    content = b"".join(column.fill_null(bytes(12)).to_list())
    months, days, milliseconds = np.frombuffer(content, "<u4").reshape(-1, 3).T.astype(np.float64)
    seconds = pl.Series(column.name, (30 * months + days) * _DAY + milliseconds / 1000)
    return seconds.set(column.is_null(), None)
