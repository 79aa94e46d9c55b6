"""A text file, however it was saved, as UTF-8 with `\\n` line ends."""

import codecs
import math
import re
from collections.abc import Iterator

from charset_normalizer import from_bytes

from gkat.errors import InputError
from gkat.notes import note

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_BLOCK = 1 << 23
_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a workbook",
    rb"PAR1\x15": "a Parquet file",
    rb"%PDF-": "a PDF",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"ARROW1\0": "an Arrow file",
    rb"SQLite format 3\0": "a database",
    rb"(?s).{99}\0.{157}ustar": "a tar archive",
}
# Damaged Unicode and other code pages also decode as Windows-1252, but garbled.
_NOT_WESTERN = rb"""(?x) [\x80-\xff] (?:
      (?<=^[\xfe\xff]) [\xfe\xff]      # a byte-order mark
    | (?<=[\xc2-\xc5]) [\x80-\xbf]     # a letter in UTF-8
    | [\x80-\xff]{3}                   # a word in another script
    | (?<=[a-z][\x80-\x8f]) [a-z] )    # a letter of DOS or the old Mac"""


def decode(raw: bytes, name: str) -> bytes:
    for signature, kind in _NOT_TEXT.items():
        if re.match(signature, raw):
            raise InputError(f"{name} is {kind}, not text. Unpack it, or save it as CSV.")
    raw = _as_utf8(raw.removeprefix(codecs.BOM_UTF8), name)
    if b"\r" in raw:
        raw = raw.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if re.search(rb"[\x01-\x08\x0e-\x19]", raw[:4096]) and b"\0" in raw[:4096]:
        raise InputError(f"{name} is not a text file. Save it as CSV.")
    # NULs pad fixed-width exports, joined files have marks inside, and DOS ends on Ctrl-Z.
    for stray in b"\0", codecs.BOM_UTF8:
        if stray[:1] in raw:  # This is far quicker than a `replace` that finds nothing.
            raw = raw.replace(stray, b"")
    raw = raw.removesuffix(b"\x1a")
    if not raw or raw.isspace():
        raise InputError(f"{name} is empty.")
    return raw


def _as_utf8(raw: bytes, name: str) -> bytes:
    # The library ranks by likeness to prose, and so misreads some short tables of names.
    # Separators and digits are ASCII, so the right reading of a table has the most of that.
    def rank(encoding: str) -> tuple[float, bool]:
        top = raw[:1024].decode(encoding, "ignore")
        return len(re.findall("[\t\n\r -~]", top)) / (len(top) or 1), encoding == "utf_8"

    matches = from_bytes(
        raw,
        steps=1,
        chunk_size=16,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,  # A `charset=` in a cell says nothing about the file.
    )
    best = max((e for match in matches for e in match.could_be_from_charset), key=rank, default="")
    if best == "utf_8":
        return raw
    if best in ("utf_16", "utf_32") or (best.startswith("utf_16") and rank(best)[0] >= 0.2):
        return raw.decode(best).encode()
    line = raw.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
    if best != "cp1252" or re.search(_NOT_WESTERN, raw):
        raise InputError(
            f"{name}, line {line}: the text is not UTF-8, and its encoding cannot be told. "
            "Save the file as UTF-8."
        )
    note(
        f"{name} is not UTF-8 (line {line}), and was read in the encoding Windows-1252. "
        "If its accents come out wrong, save it as UTF-8."
    )
    return raw.decode(best).encode()


def blocks(raw: bytes) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, without the last line end, each with its offset."""
    start = 0
    while start < len(raw):
        end = raw.find(b"\n", start + _BLOCK)
        end = len(raw) if end < 0 else end
        yield start, raw[start:end]
        start = end + 1
