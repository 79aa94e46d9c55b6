"""Where a table comes from: a file, a sheet of a workbook, or a frame in memory."""

import os
import re
import sys
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import polars as pl
from xopen import xopen

from gkat.errors import InputError
from gkat.io.tables.unpack import DAMAGE, damage_reported, data_members, is_workbook

PathLike = str | os.PathLike[str]

_PARQUET = (".parquet", ".parq", ".pq")
_TABLES = {
    *(".csv", ".tsv", ".tab", ".psv", ".txt", ".smi", ".smiles", ".cxsmiles"),
    *(".edges", ".edgelist", ".cites", ".content"),
    *(*_PARQUET, ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
_PACKED = {".gz", ".bz2", ".xz"}
_NOT_TABLES = {".graphml", ".xml", ".gml", ".gexf", ".mtx", ".mm", ".npz", ".json", ".tar"}
_HEAD = 1 << 16


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    """What a message calls it."""
    role: str
    """`nodes`, `edges`, `graphs` or `molecules`."""
    path: Path | None = None
    sheet: str | None = None
    frame: Any = None

    def __str__(self) -> str:
        return self.name

    @property
    def stem(self) -> str:
        """A short name for what the rows are, such as `accounts`."""
        return self.sheet or (self.path.name.split(".")[0] if self.path else self.role)


class Preview(NamedTuple):
    """Enough of a file to tell its format, out of any compression around it."""

    suffix: str
    head: bytes = b""

    @property
    def text(self) -> bytes:
        """The head with its ASCII intact, even in UTF-16, and with `\\n` line ends."""
        text = self.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
        return re.sub(rb"\r+\n?", b"\n", text)


def preview(given: Any) -> Preview:
    """A pipe has no head, since it can be read only once. Damage is for the reader to report."""
    if not isinstance(given, str | os.PathLike):
        return Preview("")
    file = _expanded(given)
    with suppress(InputError), damage_reported(str(file), "file"):
        if file.is_file() and file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                (member,) = data_members(archive)
                with archive.open(member) as inner, xopen(inner, "rb", threads=0) as plain:
                    return Preview(format_suffix(PurePath(member.filename)), plain.read(_HEAD))
        if file.is_file():
            with file.open("rb") as outer, xopen(outer, "rb", threads=0) as plain:
                return Preview(format_suffix(file), plain.read(_HEAD))
    return Preview(format_suffix(file))


def table_source(given: Any, role: str) -> Source:
    """From a path, `book.xlsx:Sheet`, or a pandas or polars frame."""
    if is_frame(given):
        return Source(f"the frame of {role}", role, frame=given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"The {role} must be a file's path, or a pandas or polars frame, "
            f"not a {type(given).__name__}."
        )
    path, sheet = _split_sheet(given)
    file = existing(path)
    return Source(str(file) if sheet is None else f"{file}:{sheet}", role, file, sheet)


def paths_in(given: Any) -> list[Path]:
    """The files that an argument of `read` names: alone, in a list or in a dict."""
    each = given.values() if isinstance(given, Mapping) else given
    each = each if isinstance(given, Mapping | list | tuple) else [given]
    return [_split_sheet(one)[0] for one in each if isinstance(one, str | os.PathLike)]


def is_frame(given: object) -> bool:
    # Whoever holds a pandas frame has imported pandas.
    pandas = getattr(sys.modules.get("pandas"), "DataFrame", ())
    return isinstance(given, (pl.DataFrame, pl.LazyFrame, pandas))


def is_table(path: PathLike) -> bool:
    """Whether a file is named like a table, or is a zip of one such file, or a Parquet folder."""
    file, sheet = _split_sheet(path)
    if sheet is not None:
        return True
    if os.path.isdir(file):  # noqa: PTH112
        return bool(part_files(file)) and not any(file.glob("*_A.txt"))
    if file.suffix.lower() != ".zip":
        return _named_like_table(file)
    try:
        with zipfile.ZipFile(file) as archive:
            names = [member.filename for member in data_members(archive)]
            if is_workbook(archive):
                return True
    except DAMAGE:
        return False
    alone = len(names) == 1 and not names[0].endswith("_A.txt")
    return alone and _named_like_table(PurePath(names[0]))


def existing(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file's path is needed, not a {type(path).__name__}.")
    file = _expanded(path)
    try:
        file.stat()
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{str(file)!r} is not a path.") from None
    return file


def part_files(folder: Path) -> list[Path]:
    """A folder's Parquet files, with `part-2` before `part-10`, through `key=value` folders."""
    parts = [p for p in folder.glob("[!._]*") if p.suffix.lower() in _PARQUET and p.is_file()]
    parts += [part for inner in folder.glob("[!._]*=*/") for part in part_files(inner)]
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def format_suffix(file: PurePath) -> str:
    """`.gml` for both `a.gml` and `a.GML.gz`."""
    return (PurePath(file.stem) if file.suffix.lower() in _PACKED else file).suffix.lower()


def _named_like_table(file: PurePath) -> bool:
    suffix = format_suffix(file)
    if file.stem == "out" and suffix not in _NOT_TABLES:  # as KONECT names its edge lists
        return True
    return suffix not in _NOT_TABLES if file.suffix.lower() in _PACKED else suffix in _TABLES


def _split_sheet(path: PathLike) -> tuple[Path, str | None]:
    """A sheet's name holds no colon. A file whose own name holds one comes first."""
    file = _expanded(path)
    book, _, sheet = str(file).rpartition(":")
    # Unlike Path's, these checks are false and do not raise for a name that is too long.
    if not os.path.exists(file) and os.path.isfile(book):  # noqa: PTH110, PTH113
        return Path(book), sheet or None
    return file, None


def _expanded(path: PathLike) -> Path:
    # Path.expanduser raises for `~$book.xlsx`, as Excel names its lock files.
    return Path(os.path.expanduser(path))  # noqa: PTH111
