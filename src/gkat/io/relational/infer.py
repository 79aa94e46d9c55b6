"""Inferring the role of each table and column, from the options, the names and the values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    only,
    require,
)
from gkat.data.origin import shown
from gkat.data.schema import EdgeSpec, NodeSpec
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.tables.table import Table
from gkat.notes import collect_notes, pass_on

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
