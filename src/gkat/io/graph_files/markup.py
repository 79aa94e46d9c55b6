"""What the XML formats share."""

import re
from xml.parsers import expat

from gkat.errors import InputError

PROLOG = rb"(?s:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*>)*+"


def as_declared(raw: bytes) -> bytes:
    """XML in the encoding that it declares, as UTF-8. An editor may have converted it already."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""", raw)
    if declared is None or re.match(rb"(?i)utf|ucs|unicode", declared[1]):
        return raw
    for encoding in ("utf-8", declared[1].decode()):
        try:
            return raw.decode(encoding).encode()
        except (LookupError, UnicodeError):
            continue
    return raw


def parse(parser: expat.XMLParserType, raw: bytes, name: str, root: str) -> None:
    """Run the parser's handlers over a file whose outermost element is `root`."""

    def doctype(*_: object) -> None:
        raise InputError(
            f"{name}, line {parser.CurrentLineNumber}: a DOCTYPE that declares entities or "
            "attributes is not read. Remove it, and write the values out."
        )

    parser.buffer_text, parser.StartDoctypeDeclHandler = True, doctype
    # Without its prolog, a file may start with a blank line, and names no outside DTD.
    prolog = re.match(PROLOG, raw)
    start = prolog.end() if prolog else 0
    try:
        parser.Parse(b"\n" * raw.count(b"\n", 0, start), False)
        parser.Parse(memoryview(raw)[start:], True)
    except expat.ExpatError as error:
        opened = re.compile(rb"<[^<>]+>").match(raw, start)
        cut = opened and not raw.rstrip().endswith(f"{root}>".encode())
        cause = "the file ends too early" if cut else expat.ErrorString(error.code)
        raise InputError(
            f"{name}, line {error.lineno}: this is not valid XML: {cause}. "
            + ("Export it again." if cut else "Correct it; in text, write &amp; and &lt;.")
        ) from None
