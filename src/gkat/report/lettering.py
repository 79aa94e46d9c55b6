"""A user's text in a picture: never markup, never an empty box, never too long."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from gkat.report.terminal import cut, printable

_FONT = "DejaVu Sans"  # It comes with matplotlib.
_REGULAR = "normal", 400


def drawable(text: object, most: int) -> str:
    """At most `most` characters. One that no font has is written as its escape."""
    shown = printable(cut(text, most))
    return "".join(c if _font_with(c) else c.encode("unicode_escape").decode() for c in shown)


def fonts_for(text: str) -> list[str]:
    """The installed fonts that a text needs."""
    needed = filter(None, map(_font_with, text.replace("\n", "")))
    return list(dict.fromkeys([_FONT, *needed]))


@cache
def _font_with(character: str) -> str | None:
    # Matplotlib's other fonts are for formulas, and its last resort draws boxes.
    own = ("cm", "STIX", "DejaVu", "Last Resort")
    upright = [f for f in fontManager.ttflist if (f.style, f.weight) == _REGULAR]
    others = sorted({f.name for f in upright if not f.name.startswith(own)})
    for name in (_FONT, *others):
        if get_font(findfont(FontProperties(family=[name]))).get_char_index(ord(character)):
            return name
    return None
