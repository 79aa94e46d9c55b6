"""The bytes of a file, out of any compression around them, within the limits."""

import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from xopen import xopen

from gkat.data import limits
from gkat.errors import InputError
from gkat.words import listed

ZIP = b"PK\x03\x04"
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
)
_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_PAPERS = re.compile(r"(?i)read_?me|licen[cs]e|copying|citation|thumbs\.db|.*\.(?:md|pdf|html?)$")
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
    with damage_reported(name, "archive"):
        for _ in range(2):  # A zip may hold a gzip file.
            raw = (_unzipped if raw.startswith(ZIP) else decompressed)(raw, packed, name)
    return raw


@contextmanager
def damage_reported(name: str, kind: str) -> Iterator[None]:
    """Compiled readers raise all sorts, and a panic of theirs is not even an `Exception`."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        if not isinstance(error, Exception):  # A panic's text is about the reader's own code.
            cause = "its data cannot be decoded"
        raise InputError(
            f"{name} is a damaged {kind} ({cause}). Copy or export it again."
        ) from None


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
    """No more is unpacked than the archive declares."""
    with archive.open(member) as file:
        return file.read(member.file_size)


def _unzipped(raw: bytes, packed: int, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if is_workbook(archive):
            check_members(archive.infolist(), packed, name, "save it as CSV or Parquet")
            return raw
        members = data_members(archive)
        if len(members) != 1:
            names = listed([member.filename for member in members]) or "no data"
            raise InputError(
                f"{name} is a zip archive that holds {names}, and not one file. "
                "Unpack it, and pass each table by its name."
            )
        check_members(members, packed, name)
        return read_member(archive, members[0])


def decompressed(raw: bytes, packed: int, name: str) -> bytes:
    """A stream declares no size, so the limit applies to the part that has been read."""
    source, whole = io.BytesIO(raw), io.BytesIO()
    with xopen(source, "rb", threads=0) as file:
        if file is source or re.match(rb"BZh(?![1-9]1AY)", raw):  # An id may start like bzip2.
            return raw
        while whole.write(file.read(1 << 20)):
            limits.check_unpacked(whole.tell(), source.tell() * packed // len(raw), name, _ADVICE)
    return whole.getvalue()
