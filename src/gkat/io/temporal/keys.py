"""Inferring each node table's ids, and which columns are foreign keys to which table."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gkat.data.endpoints import find_endpoints, numbered_endpoints, side, worded_endpoints
from gkat.data.ids import coverage
from gkat.data.names import ID_LIKE, IDS, find_any, stems, unused, words
from gkat.data.node_words import thing
from gkat.data.parse.text import is_missing, spell
from gkat.data.schema import KeySpec, TableSpec
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.temporal.files import File
from gkat.notes import note
from gkat.words import listed, shown

_SAMPLE, _MANY_VALUES = 5000, 32
_SHARED = {"ip", "card", "email", "phone", "address", "terminal", "iban", "browser", "fingerprint"}
"""Words for what two nodes may have in common, beyond those for types of node."""


@dataclass(frozen=True, eq=False)
class NodeType:
    name: str
    id: str
    ids: pl.Series
    """If it has no table, those of the first column that named it."""


def choose_id(file: File, named: Sequence[str]) -> str:
    columns, frame = file.frame.columns, file.frame
    own = [name for name in columns if ID_LIKE.search(name) and _about(name) == _about(file.name)]
    given = sorted(file.named(named), key=lambda name: -frame[name].n_unique())
    if id := next(filter(None, [*given, find_any(IDS, columns), *own]), None):
        return id
    likely = [name for name in columns if ID_LIKE.search(name)]
    if id := next((n for n in [*likely, columns[0]] if frame[n].is_unique().all()), None):
        return id
    raise InputError(
        f"{file.origin.name} has no column of distinct ids. If its rows are events, pass it with "
        "--edges. Otherwise keep one row a node, and name the ids with --id."
    )


class Keys:
    """`types` are the node tables, and then those that keys have brought up."""

    def __init__(self, types: Sequence[NodeType], edge_tables: Sequence[str], options: Options):
        self.types, self.options = list(types), options
        self._given, self._taken = len(types), list(edge_tables)

    def specs(self) -> list[TableSpec]:
        """Of the types that have no table."""
        return [TableSpec(own.name, "ids") for own in self.types[self._given :]]

    def of(self, file: File, free: Sequence[str], id: str | None) -> list[KeySpec]:
        ends = self._ends(file, free) if file.role == "edges" else []
        keys = self._among(file, free, ends)
        if id is not None:  # A second table about the same nodes refers to the first.
            same = self._named(id, self._given)
            keys += [KeySpec(id, i) for i in same[:1] if self.types[i].name != file.name]
        elif not keys:
            keys = self._among(file, free[:2], free[:2])
        if id is None and not keys:
            raise InputError(f"{file.origin.name} has no column that names a node.")
        return keys

    def asked(self, column: pl.Series, where: str) -> int:
        """The type of the examples' nodes."""
        named = self._named(column.name, len(self.types))
        fits = {i: self._coverage(i, column) for i in named or range(self._given)}
        best = max(fits.values(), default=0)
        if best == 0 and not named and len(self.types) > self._given:
            fits = {i: self._coverage(i, column) for i in range(self._given, len(self.types))}
            best = max(fits.values())
        first, *others = (i for i, fit in fits.items() if fit == best)
        if others:
            names = [self.types[i].name for i in (first, *others)]
            note(
                f"The ids of {where} may be those of {listed(names)}, and are taken as the first's."
                f" To mean another, name the column after it, such as {shown(names[1] + '_id')}."
            )
        return first

    def _among(self, file: File, free: Sequence[str], ends: Sequence[str]) -> list[KeySpec]:
        keys: list[KeySpec] = []
        for name in free:
            column = file.frame[name]
            apart = bool(self.options.bipartite) and name in ends[1:]
            tables = self._referred(file, column, name in ends, [k.table for k in keys] * apart)
            if not tables and (name in ends or _names_others(column)):
                tables = [self._without_table(file, name, name in ends, apart)]
            keys += [KeySpec(name, table) for table in tables]
        return keys

    def _ends(self, file: File, free: Sequence[str]) -> list[str]:
        given = [self.options.edge_source, self.options.edge_target]
        pairs = [find_endpoints(free), *worded_endpoints(free), numbered_endpoints(free)]
        usual = next(filter(None, pairs), ())
        return list(dict.fromkeys([*file.named(list(filter(None, given))), *usual]))

    def _referred(self, file: File, column: pl.Series, is_end: bool, but: list[int]) -> list[int]:
        """Small numbers are ids of every table by chance, so for those the name has to agree."""
        name, values = column.name, _values(column)
        tables = [i for i in range(self._given) if i not in but]
        named = [i for i in self._named(name, self._given) if i in tables]
        if named and (ID_LIKE.search(name) or is_end):
            return named[:1]
        kind = thing(name)
        named += [i for i in tables if kind is not None and kind == thing(self.types[i].name)]
        if fitting := [i for i in named if self._coverage(i, values) > 0.5]:
            return fitting[:1]
        values = values if is_end else _texts(values)
        if values.is_empty():
            return []
        if sum(self._coverage(i, values) for i in tables) <= 0.5 * (not is_end):
            return []
        values = spell(column).drop_nulls().unique()
        fits = {i: fit for i in tables if (fit := self._coverage(i, values))}
        if sum(fits.values()) <= 1 + 1e-9:
            return list(fits)
        if len(best := [i for i, fit in fits.items() if fit == max(fits.values())]) > 1:
            names = [self.types[i].name for i in best]
            raise InputError(
                f"{file.origin.name}: the ids in column {shown(name)} may be those of "
                f"{listed(names)}. Name the column after its table, such as "
                f"{shown(names[0] + '_id')}, or make the ids distinct."
            )
        return best

    def _without_table(self, file: File, column: str, is_end: bool, apart: bool) -> int:
        name = " ".join(w for w in words(column) if not side(w) and stems(w) and not w.isdigit())
        if is_end and (apart or not name or len(name) == 1):
            name = f"{file.name} {column}" if apart or self._given else "nodes"
        name = name or column
        others, texts = range(self._given, len(self.types)), _texts(file.frame[column])
        known = [i for i in others if self.types[i].id == name]
        if len(texts) and not apart:
            known += [i for i in others if self._coverage(i, texts) > 0.5]
        if not known:
            taken = [*self._taken, *(own.name for own in self.types)]
            self.types.append(
                NodeType(unused(name, taken), name, spell(file.frame[column].unique()))
            )
        return known[0] if known else len(self.types) - 1

    def _named(self, column: str, count: int) -> list[int]:
        """The tables that a column is named after, and then those whose ids are named like it."""
        said, types = _about(column), list(enumerate(self.types[:count]))
        tables = [i for i, own in types if said and said == _about(own.name)]
        tables += [i for i, own in types if said and said == _about(own.id)]
        # A table may be called `target` or `node`, which say nothing in other names.
        return tables or [i for i, own in types if words(column)[-2:] == [own.name.lower(), "id"]]

    def _coverage(self, table: int, values: pl.Series) -> float:
        return coverage(self.types[table].ids, _values(values))


def named_by_tables(columns: Sequence[str], files: Sequence[File]) -> list[str]:
    """Those of some columns that are named after one of the tables, or like one of their ids."""
    ids = (name for file in files for name in file.frame.columns if ID_LIKE.search(name))
    known = [_about(name) for name in (*(f.name for f in files if f.role == "nodes"), *ids)]
    return [name for name in columns if _about(name) and _about(name) in known]


def _about(name: str) -> set[str]:
    """The same for `from_account_id` and `accounts`."""
    return stems(" ".join(word for word in words(name) if not side(word)))


def _values(column: pl.Series) -> pl.Series:
    values = spell(column.gather_every(len(column) // _SAMPLE + 1)).unique()
    return values.filter(~is_missing(values))


def _texts(column: pl.Series) -> pl.Series:
    """Those of its values that are no numbers."""
    values = _values(column)
    return values.filter(values.cast(float, strict=False).is_null())


def _names_others(column: pl.Series) -> bool:
    """Whether it holds the ids of nodes that have no table, such as devices."""
    name = column.name
    if find_any(IDS, [name]):
        return False
    if not (by_name := bool(ID_LIKE.search(name))):
        said = thing(name) is not None or _SHARED.intersection(words(name)[-1:])
        if not (said and len(_texts(column))):
            return False
    distinct = column.drop_nulls().n_unique()
    return (1 if by_name else _MANY_VALUES) < distinct < column.count()
