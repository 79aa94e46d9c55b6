"""A folder of Parquet files, as Spark, Dask and DuckDB write one table."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from gkat.errors import InputError

_SUFFIXES = (".parquet", ".parq", ".pq")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def part_files(folder: Path) -> list[Path]:
    """In order, with `part-2` before `part-10`. Only `key=value` folders are entered."""
    parts = []
    for where, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name and name[0] not in "._"]
        names = (name for name in files if name[0] not in "._")
        parts += [Path(where, name) for name in names if name.lower().endswith(_SUFFIXES)]
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def require_parts(folder: Path) -> list[Path]:
    if any((folder / log).exists() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{folder} is a Delta or Hudi table, whose files may hold deleted rows. "
            "Export it as plain Parquet."
        )
    if not (parts := part_files(folder)):
        raise InputError(f"{folder} is a folder with no Parquet files. Pass the table's file.")
    return parts


def partitions(part: Path, folder: Path) -> dict[str, str | None]:
    """The cells that a path such as `year=2024/part-0.parquet` gives to each of its rows."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1])
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}
