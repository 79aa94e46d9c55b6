"""Which tables are parts of one node type or relation, and which of training's a new table is."""

import calendar
import re
from collections.abc import Mapping, Sequence

from gkat.data.names import fold, words
from gkat.data.schema import EdgeSpec, NodeSpec
from gkat.notes import note
from gkat.words import listed, shown

Specs = Mapping[str, NodeSpec] | Mapping[str, EdgeSpec]
Types = tuple[list[str], bool]
"""The type of each table, and whether the model tells types apart."""
_PART_WORDS = {
    *("edge", "edges", "edgelist", "links", "data", "sheet", "part", "chunk", "batch", "shard"),
    *("old", "new", "more", "extra", "rest", "copy", "first", "second", "one", "two", "three"),
    *("train", "val", "valid", "test", "day", "week", "month", "year", "early", "late"),
    *(month.lower() for month in (*calendar.month_name, *calendar.month_abbr)),
}


def alike(tables: Specs, apart: bool, stems: Sequence[str] = ()) -> Types:
    """Tables with the same columns and stem are parts of one, unless they are known as `apart`."""
    firsts: dict[tuple[frozenset[str], str], str] = {}
    keys = [frozenset(map(fold, spec.columns)) for spec in tables.values()]
    types = [
        name if apart else firsts.setdefault((key, stem), name)
        for name, key, stem in zip(tables, keys, stems or [""] * len(tables), strict=True)
    ]
    return types, len(set(types)) > 1


def relations_of(tables: Specs, keyed: bool, role: str = "edge") -> Types:
    """Tables that are `keyed` in a dict have their names on purpose."""
    relations, several = alike(tables, keyed, [_stem(name) for name in tables])
    noun = "relation" if role == "edge" else "node type"
    for relation in dict.fromkeys(relations):
        parts = [name for name, own in zip(tables, relations, strict=True) if own == relation]
        if len(parts) > 1:
            note(
                f"The {role} tables {listed(parts)} are taken as parts of one {noun}. "
                f"To keep them apart, name each file for its {noun}."
            )
    return relations, several


def closest(tables: Specs, stored: Specs) -> Types:
    """The table of training that each new one is, whatever its file is called now."""
    types = list(stored or tables)

    def fit(old: str, new: str) -> tuple[float, bool, bool, bool]:
        a, b = (set(map(fold, spec.columns)) for spec in (stored[old], tables[new]))
        named = fold(old) in fold(new) or "" != _stem(old) == _stem(new)
        same_place = types.index(old) == list(tables).index(new)
        return len(a & b) / len(a | b), fold(old) == fold(new), named, same_place

    if len(stored) < 2:
        return types[:1] * len(tables), False
    found = [max(types, key=lambda old: fit(old, new)) for new in tables]
    for new, old in zip(tables, found, strict=True):
        if len(tied := [other for other in types if fit(other, new)[:3] == fit(old, new)[:3]]) > 1:
            note(
                f"The table {shown(new)} fits {listed(tied)} alike, and is taken as {shown(old)}. "
                "If it is another, give it that one's name."
            )
    return found, True


def _stem(name: str) -> str:
    """What a table's name says of its rows: `pays` for `pays_2024` and for `pays-part-b`."""
    name = re.sub(r"\b(?=[a-f]*\d)[\da-f]{4,}\b", " ", name)  # Spark names parts by a UUID.
    return " ".join(w for w in words(name) if not (w.isdigit() or len(w) == 1 or w in _PART_WORDS))
