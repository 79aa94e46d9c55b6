"""Inferring each table's header and each column's role, from options, names and values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from gkat.data.dataset import TRAIN
from gkat.data.endpoints import find_endpoints
from gkat.data.names import (
    GRAPHS,
    ID_LIKE,
    IDS,
    check_roles,
    expanded,
    find,
    find_any,
    fold,
    found,
    only,
    require,
    without,
)
from gkat.data.pairs import LINKS
from gkat.data.parse.text import spell
from gkat.data.schema import EdgeSpec, Schema
from gkat.data.split_columns import find_split_column, split_from_column
from gkat.data.split_masks import find_masks, split_from_mask_columns
from gkat.io.options import Options
from gkat.io.relational.neo4j import own_rows
from gkat.io.relational.table_types import Specs, alike, closest, relations_of
from gkat.io.source import Source
from gkat.io.tables.comments import settle_doubtful
from gkat.io.tables.layout import IsHeader
from gkat.io.tables.rows import Table, all_text
from gkat.io.tables.table import read_table
from gkat.notes import collect_notes, note, pass_on
from gkat.words import listed

Pair = tuple[str, str]
"""The columns of an edge's source and of its target."""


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
        self.trained = schema
        self.ids: list[Sequence[str]] = [options.id]
        """Names for an id column. Those of the first list that has a match are candidates."""
        self.required = {"--id": options.id, "--ignore": options.ignore}
        """Columns that one of the tables must have."""
        self.graph_id = schema.id_name if schema else None
        """What the ids of the graphs are called, if that is known."""
        if schema is not None:
            bipartite = schema.bipartite if options.bipartite is None else options.bipartite
            ignore = (*schema.ignore, *options.ignore)
            self.options = replace(options, ignore=ignore, bipartite=bipartite)
            self.labels = [] if schema.target.kind == LINKS else schema.target.columns
            stored = [spec.id for spec in schema.nodes.values()] or [schema.id_name]
            self.ids += [schema.id, stored]
            # New tables need not have the columns that training left out.
            self.required = {"--id": tuple(n for n in options.id if not find_any(stored, [n]))}

    @property
    def id_names(self) -> list[str]:
        return [name for names in self.ids for name in names]

    def expand_targets(self, tables: Iterable[Table]) -> None:
        """Patterns become the columns that they match."""
        if not self.predicting:
            columns = list(dict.fromkeys(name for own in tables for name in own.frame.columns))
            taken = found([*self.options.named_columns, *IDS, "split"], columns)
            target = expanded(self.options.target, [c for c in columns if c not in taken])
            self.options = replace(self.options, target=target)
            self.labels = self.options.label_columns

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

    def pair_is_named(self, columns: Sequence[str]) -> bool:
        """Whether the user has named the source or the target, now or in training."""
        spec = self._relation(columns)
        stored = self.stored_pair(columns) and {spec.source, spec.target} & set(spec.named)
        return bool(self.options.edge_source or self.options.edge_target or stored)

    def qualified(self, table: Table, name: str, role: str) -> Table:
        """A column that an option calls `table.column` takes that name, and so stands apart."""
        options, columns = self.options, table.frame.columns
        named = [*self.labels, *options.ignore, *self.id_names, options.edge_weight]
        named += [options.edge_source, options.edge_target, options.edge_time]
        named += [n for spec in self.schema.edges.values() for n in spec.named]
        prefixes, names = {fold(name), role, fold(Path(table.origin.name).name)}, {}
        for full in filter(None, named):
            for mark in re.finditer("[.:]", "" if find(full, columns) else full):
                column = find(full[mark.end() :], columns)
                if column and fold(full[: mark.start()]) in prefixes:
                    names[column] = full
        return replace(table, frame=table.frame.rename(names))

    def oriented(self, pair: Pair, columns: Sequence[str]) -> Pair:
        """A guessed pair with the source first. One name from training is enough to tell."""
        spec, (source, target) = self._relation(columns), pair
        crossed = (spec.target, source), (spec.source, target)
        return (target, source) if any(old and find(old, [new]) for old, new in crossed) else pair

    def weight(self, columns: Sequence[str]) -> str | None:
        """The column that held the weights in training."""
        name = self._relation(columns).weight
        return name and find(name, columns)

    def sides(self, columns: Sequence[str]) -> list[str]:
        """The node types of the sources and the targets in training, if those were two sets."""
        return self._relation(columns).sides

    def is_edge_input(self, name: str) -> bool:
        inputs = self.schema.edge_inputs
        return inputs is None or find_any(inputs, [name]) is not None

    def _relation(self, columns: Sequence[str]) -> EdgeSpec:
        """The first of training whose source and target are among the columns, or the first."""
        specs = [*self.schema.edges.values(), EdgeSpec([])]
        return next((spec for spec in specs if _pair(spec, columns)), specs[0])

    def node_types(self, tables: Specs, apart: bool) -> tuple[list[str], bool]:
        """The type of each table, and whether the model tells types apart."""
        return closest(tables, self.schema.nodes) if self.predicting else alike(tables, apart)

    def relations(self, tables: Specs) -> tuple[list[str], bool]:
        """As `node_types`, for edge tables."""
        if self.predicting:
            return closest(tables, self.schema.edges)
        return relations_of(tables, keyed=isinstance(self.options.graph, Mapping))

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
        masks = find_masks(without(frame, [id, *targets]))
        inputs = without(inputs, masks.values())
        with collect_notes() as notes:
            stored = split or find_split_column(inputs)
        if stored and not options.split_by:
            pass_on(notes)
            fields["split"], left_out[stored] = split_from_column(frame[stored], origin), "split"
        elif masks and not (options.split_by or masks[TRAIN] in left_out):
            used = {part: name for part, name in masks.items() if name not in left_out}
            fields["split"] = split_from_mask_columns(frame, used, origin)
            left_out |= dict.fromkeys(used.values(), "split")
        if others := [name for name in (stored, *masks.values()) if name and name not in left_out]:
            left_out |= dict.fromkeys(others, "ignored")
            note(f"Another split is used, so that of {listed(others)} is left out.")
        return RowColumns(without(inputs, [stored]), left_out, fields)


def _pair(spec: EdgeSpec, columns: Sequence[str]) -> Pair | None:
    source, target = (name and find(name, columns) for name in (spec.source, spec.target))
    return (source, target) if source and target and source != target else None


def read_cells(
    source: Source,
    known: Sequence[str],
    is_header: IsHeader = lambda _: False,
    blanks: bool = False,
    is_name: Callable[[pl.Series], pl.Series] | None = None,
) -> Table:
    """With a header if the first row has a `known` name. Otherwise all is text, as names are.

    `is_name` tells which first cells that start like a comment are names.
    """
    return settle_doubtful(read_unsettled(source, known, is_header, blanks), is_name)


def read_unsettled(
    source: Source,
    known: Sequence[str],
    is_header: IsHeader = lambda _: False,
    blanks: bool = False,
) -> Table:
    """As `read_cells`, with the rows that start like a comment still in doubt."""
    table = read_table(source, lambda row: bool(find_any(known, row)) or is_header(row), blanks)
    table = own_rows(table, source.role)
    return table if table.has_header else all_text(table)


def with_text(table: Table, *names: str | None) -> Table:
    """With these columns as text, which ids are whatever their type: 7.0 is the id `7`."""
    columns = (spell(table.frame[name]) for name in filter(None, names))
    return replace(table, frame=table.frame.with_columns(columns))
