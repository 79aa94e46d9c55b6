"""Spellings of a category that are the same, and those that only may be."""

import unicodedata
from collections.abc import Iterable

from gkat.notes import note
from gkat.words import shown

_PLAIN: dict[int, int | str | None] = {
    **{0xFEE0 + letter: letter for letter in range(0x21, 0x7F)},
    **dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000), " "),
    **dict.fromkeys((0xAD, 0x200B, 0x2060, 0xFEFF)),
}


def plain(text: str) -> str:
    """Without no-break spaces, full-width letters and invisible marks, which change no meaning."""
    return text.translate(_PLAIN)


def lookalike(text: str) -> str:
    """One key for values that are alike but may be meant to differ, as `Co` and `CO` are."""
    return " ".join(unicodedata.normalize("NFKC", plain(text)).casefold().rstrip(".").split())


def note_lookalikes(values: Iterable[str], subject: str) -> None:
    seen: dict[str, str] = {}
    for value in values:
        if (other := seen.setdefault(lookalike(value), value)) != value:
            note(
                f"{subject} has both {shown(other)} and {shown(value)}, which are kept apart. "
                "Spell them alike if they are the same."
            )
            return
