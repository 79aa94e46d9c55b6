"""Inferring each table's header and each column's role, from options, names and values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from gkat.data.names import (
    GRAPHS,
    ID_LIKE,
    IDS,
    find,
    find_any,
    find_endpoints,
    fold,
    found,
    listed,
    only,
    require,
)
from gkat.data.origin import shown
from gkat.data.parse.text import as_written, spell
from gkat.data.schema import EdgeSpec, NodeSpec
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import collect_notes, note, pass_on

Pair = tuple[str, str]
"""The columns of an edge's source and of its target."""
Specs = Mapping[str, NodeSpec] | Mapping[str, EdgeSpec]
_NAME_THEM = (
    "Give the file a header that names the columns source and target, "
    "or pass --edge-source and --edge-target."
)


@dataclass(frozen=True, eq=False)
class RowColumns:
    """The columns of the table whose rows are predicted."""

    inputs: pl.DataFrame
    left_out: dict[str, str]
    """The role of each other column but the id and the targets."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Of the `Dataset`: the targets, and what gives the split."""


class Inference:
    """Answers all that the assembly of a graph asks. At prediction, `Application` does."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.labels = options.label_columns
        self.ids: list[Sequence[str]] = [options.id]
        """Names for an id column. Those of the first list that has a match are candidates."""
        self.required = {"--id": options.id, "--ignore": options.ignore}
        """Columns that one of the tables must have."""
        self.has_graphs = options.graphs is not None
        self.graph_id: str | None = None
        """What the ids of the graphs are called, if that is known."""

    @property
    def id_names(self) -> list[str]:
        return [name for names in self.ids for name in names]

    def graph_names(self, graphs: Table | None = None) -> list[str]:
        """What the column that names a graph may be called, the likeliest first."""
        if self.options.graph_column:
            return [self.options.graph_column]
        columns = graphs.frame.columns if graphs else []
        return [*GRAPHS, *(c for c in columns if ID_LIKE.search(c) and not find_any(IDS, [c]))]

    def known_pairs(self, columns: Sequence[str]) -> list[Pair]:
        """The sources and targets that names alone show, the likeliest first."""
        return list(filter(None, [find_endpoints(columns)]))

    def oriented(self, pair: Pair, columns: Sequence[str]) -> Pair:
        """A pair that was guessed from its values, with the source first."""
        return pair

    def weight(self, columns: Sequence[str]) -> str | None:
        """A column of weights that neither an option nor a usual name shows."""
        return None

    def is_edge_input(self, name: str) -> bool:
        return True

    def node_types(self, tables: Specs, apart: bool) -> tuple[list[str], bool]:
        """The type of each table, and whether the model tells types apart.

        Tables with the same columns are parts of one, unless they are known to be `apart`.
        """
        firsts: dict[frozenset[str], str] = {}
        names = [
            name if apart else firsts.setdefault(frozenset(map(fold, spec.columns)), name)
            for name, spec in tables.items()
        ]
        return names, len(set(names)) > 1

    def relations(self, tables: Specs) -> tuple[list[str], bool]:
        """As `node_types`, for edge tables."""
        return self.node_types(tables, apart=False)

    def row_columns(self, table: Table, id: str) -> RowColumns:
        """A column of `--split-by` that is not here is left for the caller to look for."""
        options = self.options
        frame, origin, where = table.frame, table.origin, table.origin.name
        targets = [require(name, frame.columns, "--target", where) for name in options.target]
        targets = list(dict.fromkeys(targets))
        split = options.split_column
        if split is not None:
            split = require(split, frame.columns, "--split-column", where)
        by = find(options.split_by.column, frame.columns) if options.split_by else None
        left_out = dict.fromkeys(found(options.ignore, frame.columns, [id, by or ""]), "ignored")
        roles = [id, *targets, *filter(None, [split, by]), *left_out]
        if twice := [name for name in roles if roles.count(name) > 1]:
            raise InputError(
                f"{where}: column {shown(twice[0])} can be only one of the id, a target, "
                "the split column and an ignored column."
            )

        fields: dict[str, Any] = {"targets": only(frame, targets)}
        inputs = only(frame, [name for name in frame.columns if name not in roles])
        if options.split_by and by:
            fields |= options.split_by.fields(frame[by], origin)
            left_out[by] = "time" if "timeline" in fields else "group"
        with collect_notes() as notes:
            stored = split or find_split_column(inputs)
        if stored:
            inputs = only(inputs, [name for name in inputs.columns if name != stored])
            left_out[stored] = "ignored" if options.split_by else "split"
            if not options.split_by:
                pass_on(notes)
                fields["split"] = split_from_column(frame[stored], origin)
        return RowColumns(inputs, left_out, fields)


def read_cells(
    source: Source,
    known: Sequence[str],
    is_header: Callable[[Sequence[str]], bool] = lambda cells: False,
    blanks: bool = False,
) -> Table:
    """With a header if the first row has a `known` name. Otherwise all is text, as names are."""
    table = read_table(source, lambda row: bool(find_any(known, row)) or is_header(row), blanks)
    return table if table.has_header else _as_text(table)


def settle_header(table: Table, ids: Sequence[pl.Series]) -> Table:
    """Decide whether the first row is a header, with the ids that edges name as evidence."""
    name = table.origin.name
    if not table.has_header:
        top = pl.Series(table.frame.row(0), dtype=pl.String)
        numbers = top.cast(pl.Float64, strict=False).is_not_null()
        if top[0] and (numbers[0] or any((column == top[0]).any() for column in ids)):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
        else:
            table = table.with_header()
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")
    return table


def edges_have_header(table: Table, nodes: Sequence[Table]) -> bool:
    """Whether a first row without any of the usual names is a header or an edge."""
    frame, nodes = table.frame, [_as_text(other) for other in nodes]
    top = pl.Series(frame.row(0), dtype=pl.String)
    ids = top.head(2).drop_nulls()
    if len(ids) < 2:
        return True
    holders = [[t for t in nodes if any((column == id).any() for column in t.frame)] for id in ids]
    # A node table's first row may be a header too, with the same names: `account_id,shop_id`.
    below = any(
        (column.slice(not t.has_header) == id).any()
        for id, tables in zip(ids, holders, strict=True)
        for t in tables
        for column in t.frame
    )
    if all(holders) and below:
        return False
    if ids.cast(pl.Float64, strict=False).is_not_null().any():
        return False
    if any(coverage(frame.to_series(i).slice(1), ids) > 0 for i in (0, 1)):
        return False
    for other in table, *(t for tables in holders for t in tables if all(holders)):
        if (shown_by_types := _header_by_types(other.frame)) is not None:
            return shown_by_types
    if all(holders):
        if any(map(ID_LIKE.search, ids)) != ids.str.contains(r"\d").any():
            return any(map(ID_LIKE.search, ids))
    elif nodes:
        # With one known id it is an edge, and the other is reported later.
        return not any(coverage(c.slice(not t.has_header), ids) for t in nodes for c in t.frame)
    raise table.origin.error(0, f"{listed(list(ids))} may be a header or an edge. {_NAME_THEM}")


def _header_by_types(frame: pl.DataFrame) -> bool | None:
    """A word above numbers shows a header, and else a number shows that there is none."""
    top = pl.Series(frame.row(0), dtype=pl.String)
    for word, column in zip(top.str.contains(r"^\D*\pL"), frame.slice(1, 1000), strict=True):
        if word and column.null_count() < len(column) and not column.str.contains(r"\pL").any():
            return True
    return False if top.cast(pl.Float64, strict=False).is_not_null().any() else None


def _as_text(table: Table) -> Table:
    return replace(table, frame=pl.DataFrame([as_written(c, table.origin) for c in table.frame]))


def coverage(column: pl.Series, named: pl.Series) -> float:
    """The share of the named ids that a column holds."""
    column, named = spell(column), spell(named)
    held = column.filter(column.is_in(named.implode())) if len(column) > len(named) else column
    return float(named.is_in(held.implode()).sum() / len(named) if len(named) else 1.0)


def with_text(table: Table, *names: str | None) -> Table:
    """With these columns as text, which ids are whatever their type: 7.0 is the id `7`."""
    columns = (spell(table.frame[name]) for name in filter(None, names))
    return replace(table, frame=table.frame.with_columns(columns))
