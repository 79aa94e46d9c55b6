"""The bytes of a file, out of any gzip, bzip2, xz or zip around them, within the limits."""

import bz2
import gzip
import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gkat.data import limits
from gkat.data.names import listed
from gkat.errors import InputError

ZIP = b"PK\x03\x04"
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
)
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_PAPERS = re.compile(r"(?i)read_?me|licen[cs]e|copying|citation|thumbs\.db|.*\.(?:md|pdf|html?)$")
_CHUNK = 1 << 20
_ADVICE = "unpack it first"


def read_bytes(path: Path) -> bytes:
    name = str(path)
    try:
        size = path.stat().st_size
        limits.check_unpacked(size, size, name, _ADVICE)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    packed = len(raw)
    try:
        for _ in range(2):  # A zip may hold a gzip file.
            if (inner := _unpack(raw, packed, name)) is None:
                break
            raw = inner
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{path} is damaged and cannot be unpacked: {error}.") from None
    return raw


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not _WORKBOOK.isdisjoint(archive.namelist())


def data_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Its files, apart from read-me files and those that macOS or Windows add."""
    return [
        member
        for member in archive.infolist()
        if (name := PurePosixPath(member.filename).name)
        and not (member.is_dir() or name.startswith(".") or _PAPERS.match(name))
    ]


def check_members(
    members: Sequence[zipfile.ZipInfo], packed: int, name: str, advice: str = _ADVICE
) -> None:
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    limits.check_unpacked(sum(member.file_size for member in members), packed, name, advice)


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """By chunks, so that no more is unpacked than the archive declares."""
    with archive.open(member) as file:
        return _joined(_chunks(file))


def _unpack(raw: bytes, packed: int, name: str) -> bytes | None:
    for magic, opener in _STREAMS.items():
        if re.match(magic, raw):
            return _stream(raw, opener, packed, name)
    if not raw.startswith(ZIP):
        return None
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if is_workbook(archive):
            check_members(archive.infolist(), packed, name, "save it as CSV or Parquet")
            return None
        members = data_members(archive)
        if len(members) != 1:
            names = listed([member.filename for member in members]) or "no data"
            raise InputError(
                f"{name} is a zip archive that holds {names}, and not one file. "
                "Unpack it, and pass each table by its name."
            )
        check_members(members, packed, name)
        return read_member(archive, members[0])


def _stream(raw: bytes, opener: Callable[[IO[bytes]], Any], packed: int, name: str) -> bytes:
    """A stream declares no size. What swells suspiciously is only counted, and read again."""
    source, size = io.BytesIO(raw), 0
    kept: io.BytesIO | None = io.BytesIO()
    for chunk in _chunks(opener(source)):
        size += len(chunk)
        used = source.tell() * packed // len(raw)
        limits.check_unpacked(size, used, name, _ADVICE)
        if size > 32 * _CHUNK + limits.RATIO * used:
            kept = None
        if kept is not None:
            kept.write(chunk)
    return _joined(_chunks(opener(io.BytesIO(raw)))) if kept is None else kept.getvalue()


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK):
        yield chunk


def _joined(chunks: Iterator[bytes]) -> bytes:
    """Unlike `join`, this never holds the bytes twice."""
    whole = io.BytesIO()
    whole.writelines(chunks)
    return whole.getvalue()
