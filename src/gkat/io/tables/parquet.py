"""The columns of a Parquet file, or of a folder of them as Spark, Dask and DuckDB write a table."""

import io
import json
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from gkat.data import limits
from gkat.errors import InputError
from gkat.io.source import Source, part_files
from gkat.io.tables.frames import with_index
from gkat.io.tables.intervals import in_seconds, unmarked
from gkat.io.tables.unpack import damage_reported, read_bytes
from gkat.words import listed

_UNNAMED = "__index_level_"


def is_parquet(raw: bytes) -> bool:
    """The fifth byte tells it from a CSV whose first column is PAR1."""
    return raw.startswith(b"PAR1") and (raw[4:5] in (b"\x15", b"\x19") or raw.endswith(b"\0PAR1"))


def parquet_columns(raw: bytes, source: Source) -> list[pl.Series]:
    return _columns(*_read(raw, source.name, source.role), source.role)


def folder_columns(folder: Path, source: Source) -> list[pl.Series]:
    """The parts end to end. A path such as `year=2024/part-0.parquet` gives a column too."""
    if any((folder / log).exists() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{folder} is a Delta or Hudi table, whose files may hold deleted rows. "
            "Export it as plain Parquet."
        )
    if not (parts := part_files(folder)):
        raise InputError(f"{folder} is a folder with no Parquet files. Pass the table's file.")
    frames, rows = [], 0
    for part in parts:
        frame, index = _read(read_bytes(part), str(part), source.role)
        for name in part.relative_to(folder).parts[:-1]:
            key, value = map(unquote, name.split("=", 1))
            cell = pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String)
            frame = frame if key in frame else frame.with_columns(cell.alias(key))
        frames.append(frame)
        if odd := set(frame.columns) ^ set(frames[0].columns):
            raise InputError(
                f"{part} and {parts[0]} are not parts of one table: only one has the column "
                f"{listed(sorted(odd))}. Pass each table by its name."
            )
        limits.check_table_size(rows := rows + frame.height, frame.width, source.name, source.role)
    with damage_reported(source.name, "table of Parquet files"):
        return _columns(pl.concat(frames, how="diagonal_relaxed"), index, source.role)


def _read(raw: bytes, name: str, role: str) -> tuple[pl.DataFrame, list[str]]:
    """The frame, and which of its columns pandas stored as its index."""
    with damage_reported(name, "Parquet file"):
        raw, intervals = unmarked(raw)
        scan = pl.scan_parquet(raw)
        rows = _rows(scan, name)
        limits.check_table_size(rows, len(scan.collect_schema()), name, role)
        frame, index = scan.collect(), []
        # A text that the file stores once may stand in every row.
        cells = frame.select(pl.col(pl.String, pl.Binary).cast(pl.Binary))
        size = sum(column.bin.size().cast(pl.UInt64).sum() for column in cells)
        limits.check_memory(int(size), f"{name} holds much text")
        spans = (c for c in frame if c.name in intervals and c.dtype == pl.Binary)
        frame = frame.with_columns(map(in_seconds, spans))
        pandas = json.loads(pl.read_parquet_metadata(io.BytesIO(raw)).get("pandas", "{}"))
        for level in pandas.get("index_columns", []):
            if isinstance(level, dict):  # A range is stored as its bounds alone.
                numbers = range(level["start"], level["stop"], level["step"])
                level = str(level["name"] or _UNNAMED)
                if len(numbers) == frame.height and level not in frame:
                    frame = frame.with_columns(pl.Series(level, numbers))
            index.append(level)
        return frame, [level for level in index if level in frame]


def _rows(scan: pl.LazyFrame, name: str) -> int:
    try:
        return scan.select(pl.len()).collect().item()
    except pl.exceptions.ComputeError as error:
        if "LogicalType" not in str(error):
            raise
        raise InputError(
            f"{name} has a column of a type that cannot be read, such as VARIANT. "
            "Export it with that column cast to JSON or text, or without it."
        ) from None


def _columns(frame: pl.DataFrame, index: list[str], role: str) -> list[pl.Series]:
    levels = [frame[name].alias("" if name.startswith(_UNNAMED) else name) for name in index]
    return with_index(levels, [column for column in frame if column.name not in index], role)
