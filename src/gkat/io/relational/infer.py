"""Inferring each table's header and each column's role, from options, names and values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from gkat.data.endpoints import find_endpoints
from gkat.data.names import (
    GRAPHS,
    ID_LIKE,
    IDS,
    check_roles,
    find,
    find_any,
    fold,
    found,
    only,
    require,
    without,
)
from gkat.data.parse.text import as_written, spell
from gkat.data.schema import EdgeSpec, NodeSpec, Schema
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.source import Source
from gkat.io.tables.rows import Table
from gkat.io.tables.table import read_table
from gkat.notes import collect_notes, note, pass_on

Pair = tuple[str, str]
"""The columns of an edge's source and of its target."""
Specs = Mapping[str, NodeSpec] | Mapping[str, EdgeSpec]


@dataclass(frozen=True, eq=False)
class RowColumns:
    """The columns of the table whose rows are predicted."""

    inputs: pl.DataFrame
    left_out: dict[str, str]
    """The role of each other column but the id and the targets."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Of the `Dataset`: the targets, and what gives the split."""


class Roles:
    """Answers all that the assembly of a graph asks.

    Given a model's `schema`, it infers only what the new tables name differently.
    """

    def __init__(self, options: Options, schema: Schema | None) -> None:
        self.options, self.labels = options, options.label_columns
        self.schema, self.predicting = schema or Schema(), schema is not None
        self.ids: list[Sequence[str]] = [options.id]
        """Names for an id column. Those of the first list that has a match are candidates."""
        self.required = {"--id": options.id, "--ignore": options.ignore}
        """Columns that one of the tables must have."""
        self.graph_id = schema.id_name if schema else None
        """What the ids of the graphs are called, if that is known."""
        if schema is not None:
            self.options = replace(options, ignore=(*schema.ignore, *options.ignore))
            self.labels = schema.target.columns
            stored = [spec.id for spec in schema.nodes.values()] or [schema.id_name]
            self.ids += [schema.id, stored]
            # New tables need not have the columns that training left out.
            self.required = {"--id": tuple(n for n in options.id if not find_any(stored, [n]))}

    @property
    def id_names(self) -> list[str]:
        return [name for names in self.ids for name in names]

    def graph_names(self, graphs: Table | None = None) -> list[str]:
        """What the column that names a graph may be called, the likeliest first."""
        if self.options.graph_column:
            return [self.options.graph_column]
        columns = graphs.frame.columns if graphs else []
        linking = (c for c in columns if ID_LIKE.search(c) and not find_any(IDS, [c]))
        return [*filter(None, [self.schema.graph_column]), *GRAPHS, *linking]

    def known_pairs(self, columns: Sequence[str]) -> list[Pair]:
        """The sources and targets that names alone show, the likeliest first."""
        return list(filter(None, [self.stored_pair(columns), find_endpoints(columns)]))

    def stored_pair(self, columns: Sequence[str]) -> Pair | None:
        return _pair(self._relation(columns), columns)

    def oriented(self, pair: Pair, columns: Sequence[str]) -> Pair:
        """A guessed pair with the source first. One name from training is enough to tell."""
        spec, (source, target) = self._relation(columns), pair
        crossed = (spec.target, source), (spec.source, target)
        return (target, source) if any(old and find(old, [new]) for old, new in crossed) else pair

    def weight(self, columns: Sequence[str]) -> str | None:
        """The column that held the weights in training."""
        name = self._relation(columns).weight
        return name and find(name, columns)

    def is_edge_input(self, name: str) -> bool:
        inputs = self.schema.edge_inputs
        return inputs is None or find_any(inputs, [name]) is not None

    def _relation(self, columns: Sequence[str]) -> EdgeSpec:
        """The first of training whose source and target are among the columns, or the first."""
        specs = [*self.schema.edges.values(), EdgeSpec([])]
        return next((spec for spec in specs if _pair(spec, columns)), specs[0])

    def node_types(self, tables: Specs, apart: bool) -> tuple[list[str], bool]:
        """The type of each table, and whether the model tells types apart."""
        return _closest(tables, self.schema.nodes) if self.predicting else _alike(tables, apart)

    def relations(self, tables: Specs) -> tuple[list[str], bool]:
        """As `node_types`, for edge tables."""
        return _closest(tables, self.schema.edges) if self.predicting else _alike(tables, False)

    def row_columns(self, table: Table, id: str) -> RowColumns:
        """A column of `--split-by` that is not here is left for the caller to look for."""
        options = self.options
        frame, origin, where = table.frame, table.origin, table.origin.name
        if self.predicting:  # No label is read, so no fault in one stops a prediction.
            ignored = found(options.ignore, frame.columns, [id])
            return RowColumns(without(frame, [id, *ignored]), dict.fromkeys(ignored, "ignored"))
        targets = [require(name, frame.columns, "--target", where) for name in options.target]
        targets = list(dict.fromkeys(targets))
        split = options.split_column
        if split is not None:
            split = require(split, frame.columns, "--split-column", where)
        by = find(options.split_by.column, frame.columns) if options.split_by else None
        left_out = dict.fromkeys(found(options.ignore, frame.columns, [id, by or ""]), "ignored")
        roles = [id, *targets, *filter(None, [split, by]), *left_out]
        check_roles(roles, where, "the id, a target, the split column and an ignored column")

        fields: dict[str, Any] = {"targets": only(frame, targets)}
        inputs = without(frame, roles)
        if options.split_by and by:
            fields |= options.split_by.fields(frame[by], origin)
            left_out[by] = "time" if "timeline" in fields else "group"
        with collect_notes() as notes:
            stored = split or find_split_column(inputs)
        if stored:
            inputs = without(inputs, [stored])
            left_out[stored] = "ignored" if options.split_by else "split"
            if not options.split_by:
                pass_on(notes)
                fields["split"] = split_from_column(frame[stored], origin)
        return RowColumns(inputs, left_out, fields)


def _alike(tables: Specs, apart: bool) -> tuple[list[str], bool]:
    """Tables with the same columns are parts of one, unless they are known to be `apart`."""
    firsts: dict[frozenset[str], str] = {}
    types = [
        name if apart else firsts.setdefault(frozenset(map(fold, spec.columns)), name)
        for name, spec in tables.items()
    ]
    return types, len(set(types)) > 1


def _pair(spec: EdgeSpec, columns: Sequence[str]) -> Pair | None:
    source, target = (name and find(name, columns) for name in (spec.source, spec.target))
    return (source, target) if source and target and source != target else None


def _closest(tables: Specs, stored: Specs) -> tuple[list[str], bool]:
    """The table of training that each new one is, whatever its file is called now."""
    types = list(stored or tables)

    def fit(old: str, new: str) -> tuple[float, bool, bool]:
        a, b = (set(map(fold, spec.columns)) for spec in (stored[old], tables[new]))
        same_place = types.index(old) == list(tables).index(new)
        return len(a & b) / len(a | b), fold(old) in fold(new), same_place

    if len(stored) < 2:
        return types[:1] * len(tables), False
    return [max(types, key=lambda old: fit(old, new)) for new in tables], True


def read_cells(
    source: Source,
    known: Sequence[str],
    is_header: Callable[[Sequence[str]], bool] = lambda cells: False,
    blanks: bool = False,
) -> Table:
    """With a header if the first row has a `known` name. Otherwise all is text, as names are."""
    table = read_table(source, lambda row: bool(find_any(known, row)) or is_header(row), blanks)
    return table if table.has_header else all_text(table)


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


def all_text(table: Table) -> Table:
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
