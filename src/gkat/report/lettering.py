"""A user's text in a picture: never markup, never an empty box, never too long."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from gkat.report.terminal import printable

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
    upright = [f for f in fontManager.ttflist if (f.style, f.weight) == _REGULAR]
    others = sorted({f.name for f in upright if not f.name.startswith(own)})
    for name in (_FONT, *others):
        if get_font(findfont(FontProperties(family=[name]))).get_char_index(ord(character)):
            return name
    return None
