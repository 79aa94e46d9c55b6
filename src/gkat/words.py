"""Wording that messages share, and matching a name however a user spells it."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gkat.errors import InputError


def shown(value: object) -> str:
    """A user's value in a message: quoted, escaped and short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Sequence[object], most: int = 12) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(shown(value) for value in values[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 3600 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{seconds / size:.3g} {unit}"


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB".replace(".0 ", " ") if size >= 1e9 else f"{size / 1e6:.0f} MB"


def assignments(settings: Mapping[str, object]) -> str:
    """As `--set` takes them."""
    texts = (f"{v:.4g}" if isinstance(v, float) else str(v).lower() for v in settings.values())
    return ", ".join(f"{name}={text}" for name, text in zip(settings, texts, strict=True))


def known_name(what: str, name: Any, names: Iterable[str]) -> str:
    """The one of `names` that `name` spells, whatever its case and separators."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).replace("ised", "ized")

    by_spelling = {plain(known): known for known in names}
    if isinstance(name, str) and plain(name) in by_spelling:
        return by_spelling[plain(name)]
    near = difflib.get_close_matches(str(name), by_spelling.values(), 1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    choices = f"Choose from: {', '.join(by_spelling.values())}." if by_spelling else "It has none."
    raise InputError(f"There is no {what} {name!r}.{hint} {choices}")
