"""A text file, however it was saved, as UTF-8 with `\\n` line ends."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from gkat.errors import InputError

_PACKED: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh91AY": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
}
# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_bytes(path: Path) -> bytes:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    for magic, unpack in _PACKED.items():
        if raw.startswith(magic):
            try:
                return unpack(raw)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"{path} is damaged and cannot be unpacked: {error}.") from None
    return raw


def decode(raw: bytes, name: str, notes: list[str]) -> bytes:
    for magic, kind in _NOT_TEXT.items():
        if raw.startswith(magic):
            raise InputError(f"{name} is {kind}, not text. Unpack it, or save it as CSV.")
    if wide := _wide_encoding(raw):
        try:
            raw = raw.decode(wide).encode()
        except UnicodeDecodeError:
            raise InputError(f"{name} is not valid {wide.upper()}. Save it as UTF-8.") from None
    if b"\r" in raw:
        raw = raw.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if re.search(rb"[\x01-\x08\x0e-\x19]", raw[:4096]) and b"\0" in raw[:4096]:
        raise InputError(f"{name} is not a text file. Save it as CSV.")
    # NULs pad fixed-width exports, joined files have marks inside, and DOS ends on Ctrl-Z.
    raw = raw.replace(b"\0", b"").replace(codecs.BOM_UTF8, b"").removesuffix(b"\x1a")
    if not raw or raw.isspace():
        raise InputError(f"{name} is empty.")
    if not raw.isascii():
        try:
            raw.decode()
        except UnicodeDecodeError as error:
            return _western(raw, name, raw.count(b"\n", 0, error.start) + 1, notes)
    return raw


def _wide_encoding(raw: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0:512:2], raw[1:512:2]
    if odd.count(0) > 0.6 * len(odd) and even.count(0) < 0.1 * len(even):
        return "utf-16-le"
    if even.count(0) > 0.6 * len(even) and odd.count(0) < 0.1 * len(odd):
        return "utf-16-be"
    return None


def _western(raw: bytes, name: str, line: int, notes: list[str]) -> bytes:
    """Read Windows-1252 only where the text looks like it: other code pages would be garbled."""
    mixed = re.search(rb"[\xc2-\xc5][\x80-\xbf]", raw)
    unlike = re.search(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[a-z][\x80-\x8f][a-z]", raw)
    if mixed or unlike:
        raise InputError(
            f"{name}, line {line}: the text is not UTF-8, and its encoding cannot be told. "
            "Save the file as UTF-8."
        )
    notes.append(
        f"{name} is not UTF-8 (line {line}), and was read in the encoding Windows-1252. "
        "If its accents come out wrong, save it as UTF-8."
    )
    return raw.decode("cp1252").encode()
