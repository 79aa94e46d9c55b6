"""A text file, however it was saved, as UTF-8 with `\\n` line ends."""

import codecs
import re
from collections.abc import Iterator

from gkat.errors import InputError
from gkat.io.tables.unpack import read_bytes
from gkat.notes import note

__all__ = ["blocks", "decode", "read_bytes"]

_BLOCK = 1 << 23
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"ARROW1\0": "an Arrow file",
    b"SQLite format 3\0": "a database",
}
# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(raw: bytes, name: str) -> bytes:
    for magic, kind in _NOT_TEXT.items():
        if raw.startswith(magic):
            raise InputError(f"{name} is {kind}, not text. Unpack it, or save it as CSV.")
    if raw[257:263] in (b"ustar\0", b"ustar ") and b"\0" in raw[:100]:
        raise InputError(f"{name} is a tar archive. Unpack it, and pass each table by its name.")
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
    for stray in b"\0", codecs.BOM_UTF8:
        if stray[:1] in raw:  # far quicker than a `replace` that finds nothing
            raw = raw.replace(stray, b"")
    raw = raw.removesuffix(b"\x1a")
    if not raw or raw.isspace():
        raise InputError(f"{name} is empty.")
    if not raw.isascii():
        for start, block in blocks(raw):
            try:
                block.decode()
            except UnicodeDecodeError as error:
                return _western(raw, name, raw.count(b"\n", 0, start + error.start) + 1)
    return raw


def blocks(raw: bytes) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, without the last line end, each with its offset."""
    start = 0
    while start < len(raw):
        end = raw.find(b"\n", start + _BLOCK)
        end = len(raw) if end < 0 else end
        yield start, raw[start:end]
        start = end + 1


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


def _western(raw: bytes, name: str, line: int) -> bytes:
    """Read Windows-1252 only where the text looks like it: other code pages would be garbled."""
    mixed = re.search(rb"[\xc2-\xc5][\x80-\xbf]", raw)
    unlike = re.search(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[a-z][\x80-\x8f][a-z]", raw)
    if mixed or unlike:
        raise InputError(
            f"{name}, line {line}: the text is not UTF-8, and its encoding cannot be told. "
            "Save the file as UTF-8."
        )
    note(
        f"{name} is not UTF-8 (line {line}), and was read in the encoding Windows-1252. "
        "If its accents come out wrong, save it as UTF-8."
    )
    return raw.decode("cp1252").encode()
