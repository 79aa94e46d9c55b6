"""A user's text in a picture: never markup, never an empty box, never too long."""

from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties

from gkat.training.console import printable

_FONT = "DejaVu Sans"  # It comes with matplotlib.
_REGULAR = "normal", 400


class Lettering:
    """Prepares texts, and collects the installed fonts that they need."""

    def __init__(self) -> None:
        self.fonts = [_FONT]

    def __call__(self, text: object, most: int) -> str:
        """At most `most` characters. One that no font has is written as its escape."""
        whole = str(text)
        # Ids differ at their ends more often than in the middle.
        if len(whole) > most:
            whole = f"{whole[: most // 2]}…{whole[len(whole) - (most - 1) // 2 :]}"
        return "".join(map(self._drawable, printable(whole)))

    def _drawable(self, character: str) -> str:
        font = _font_with(character)
        if font is None:
            return character.encode("unicode_escape").decode()
        if font not in self.fonts:
            self.fonts.append(font)
        return character


@cache
def _font_with(character: str) -> str | None:
    # Matplotlib's other fonts are for formulas, and its last resort draws boxes.
    own = ("cm", "STIX", "DejaVu", "Last Resort")
    upright = [f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == _REGULAR]
    others = sorted({f.name for f in upright if not f.name.startswith(own)})
    return next((name for name in (_FONT, *others) if _has(name, character)), None)


def _has(name: str, character: str) -> bool:
    try:
        path = font_manager.findfont(FontProperties(family=[name]), fallback_to_default=False)
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError, ValueError):  # A damaged font, or one of bitmaps.
        return False
