"""Finding a column by its name, whatever its case and padding."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from gkat.data.origin import shown
from gkat.errors import InputError

IDS = ("id", "nodeid", "node", "vertexid", "vertex")
WEIGHTS = ("weight", "weights", "edgeweight")
_ENDS = (
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("payer", "payee"),
    ("origin", "destination"),
    ("citing", "cited"),
    ("parent", "child"),
)
ENDPOINTS = (
    *((a + tail, b + tail) for tail in ("", "id", "node", "nodeid") for a, b in _ENDS),
    *((stem + a, stem + b) for stem in ("id", "node", "vertex") for a, b in ("12", "ab")),
    ("startid", "endid"),
    ("u", "v"),
)


def fold(name: str) -> str:
    """`Node ID`, `node_id` and `nodeId` fold to the same text."""
    return re.sub(r"[\s_.:-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    matches = [column for column in columns if fold(column) == fold(name)]
    return matches[0] if len(matches) == 1 else None


def find_any(names: Iterable[str], columns: Sequence[str]) -> str | None:
    return next((column for name in names if (column := find(name, columns))), None)


def find_endpoints(columns: Sequence[str]) -> tuple[str, str] | None:
    folded = {fold(column): column for column in reversed(columns)}
    return next(((folded[a], folded[b]) for a, b in ENDPOINTS if a in folded and b in folded), None)


def require(name: str, columns: Sequence[str], option: str, where: str) -> str:
    """The column that an option names, or an error that suggests the nearest."""
    if (column := find(name, columns)) is not None:
        return column
    raise InputError(f"{where} has no column {shown(name)} for {option}. {suggest(name, columns)}")


def suggest(name: str, columns: Sequence[str]) -> str:
    folded = {fold(column): column for column in columns}
    if near := difflib.get_close_matches(fold(name), folded, n=1):
        return f"Did you mean {shown(folded[near[0]])}?"
    return f"Its columns are {listed(columns)}." if columns else "It has no other columns."


def listed(values: Sequence[object], most: int = 12) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(shown(value) for value in values[:most]) + more


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `c2` before `c10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)], text
