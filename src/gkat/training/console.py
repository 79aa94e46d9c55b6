"""Lines for the terminal, in which a user's text stays text."""

import sys
from typing import TextIO


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print one line, with no markup. Control characters appear as escapes such as `\\x1b`."""
    file = file or sys.stdout
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = getattr(file, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
