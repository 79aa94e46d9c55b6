"""A table with a row for each edge: its source, target, weight and feature columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkat.data.edges import EdgeTable
from gkat.data.endpoints import names_endpoints
from gkat.data.names import WEIGHTS, check_roles, find, find_any, found, only, require
from gkat.data.node_words import thing
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.parse.text import spell
from gkat.data.schema import EdgeSpec
from gkat.data.splits import read_times
from gkat.errors import InputError
from gkat.io.arrays import MAX_WEIGHT, WEIGHT_RANGE
from gkat.io.pairs.roles import edge_roles
from gkat.io.relational.edge_forms import (
    from_cytoscape,
    from_dicts,
    from_edge_index,
    from_matrix,
    is_cytoscape,
)
from gkat.io.relational.edge_pair import find_pair
from gkat.io.relational.first_row import check_declared_sizes, settle_edge_header
from gkat.io.relational.infer import Roles, read_cells, with_text
from gkat.io.relational.third_column import with_times
from gkat.io.source import Source
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import shown


@dataclass(frozen=True, eq=False, kw_only=True)
class RawEdges(Table):
    """An edge table as it was read. Linking turns the ids of its `endpoints` into node rows."""

    source: str = "source"
    target: str = "target"
    weight: str | None
    """The column of weights, if the user, the model or the file names one."""
    graph: str | None = None
    """The column that names each edge's graph."""
    name: str = "edges"
    scopes: tuple[str, str] | None = None
    """The node types of the source and the target, where ids alone do not tell."""
    sides: Sequence[str] = ()
    """The same for a bipartite table, whether ids tell or not."""
    nodes: pl.Series | None = None
    """The ids of all nodes, with an edge or without, if the file lists them."""

    @property
    def endpoints(self) -> tuple[pl.Series, pl.Series]:
        return self.frame[self.source], self.frame[self.target]

    @property
    def others(self) -> list[str]:
        return [c for c in self.frame.columns if c not in (self.source, self.target, self.graph)]

    def parsed(
        self, unread: Sequence[str], roles: Roles, as_written: Sequence[str] = ()
    ) -> tuple[EdgeTable, EdgeSpec]:
        """Of linked edges, with numbers parsed so that rows can merge."""
        frame, origin, options = self.frame, self.origin, roles.options
        given = filter(None, [options.edge_source, options.edge_target, options.edge_weight])
        named, ignored = found(given, frame.columns), found(options.ignore, self.others)
        if self.weight in ignored and self.weight in named:
            raise InputError(
                f"{origin.name}: column {shown(self.weight)} cannot be the weight and ignored."
            )
        aside = found(as_written, self.others)
        if self.weight in aside and self.weight in named:
            raise InputError(
                f"{origin.name}: column {shown(self.weight)} cannot be the weight and say what to "
                "learn."
            )
        taken = *ignored, *found(unread, self.others), *aside
        names = [name for name in self.others if name not in taken]
        name = self.weight if self.weight in names else None
        # What a model takes as a feature stays one.
        free = [n for n in names if not (roles.predicting and roles.is_edge_input(n))]
        name = name or find_any(WEIGHTS, free)
        if name is None and not self.has_header and names[:1] == ["column_3"]:
            values = infer_numbers(frame["column_3"], origin) if "column_3" in free else None
            if values is not None and (values >= 0).fill_null(False).all():
                name = "column_3"
                note(f"{origin.name} has no header; its third column is the weight.")
        columns = [frame[name] for name in aside]
        for column in (frame[other] for other in names if other != name):
            # No fault in a column that a model does not take stops a prediction.
            values = infer_numbers(column, origin) if roles.is_edge_input(column.name) else None
            columns.append(column if values is None else values)
        weight = None if name is None else edge_weights(frame[name], origin, name == self.weight)
        if not (columns or unread):  # No later message needs the lines, which take memory.
            origin = Origin(origin.name)
        index = np.stack([column.to_numpy() for column in self.endpoints])
        name = None if weight is None else name
        spec = EdgeSpec(frame.columns, self.source, self.target, name, named, list(self.sides))
        return EdgeTable(index, weight, pl.DataFrame(columns), origin, name=self.name), spec


def edge_weights(column: pl.Series, origin: Origin, named: bool) -> np.ndarray | None:
    name = column.name
    if len(column) and column.null_count() == len(column):
        note(f"Edge column {shown(name)} is empty, so the edges have no weights.")
        return None
    values = require_numbers(column, origin, "Correct the cell.")
    if (row := first(~values.is_between(0, MAX_WEIGHT).fill_null(False))) is not None:
        value = "empty" if column[row] is None else shown(spell(column)[row])
        advice = (
            "Correct it, or take the weights from another column with --edge-weight."
            if named
            else f"Correct it, rename column {shown(name)} to make it an edge feature, "
            f"or pass --ignore {name}."
        )
        raise origin.error(row, f"the weight is {value}, but it must be {WEIGHT_RANGE}. {advice}")
    if not named and len(values) and read_times(values, origin).dated:
        note(
            f"The weights in column {shown(name)} of {origin.name} look like Unix times. "
            "If they are, rename the column."
        )
    return values.to_numpy()


def read_edge_table(
    name: str,
    file: Source,
    nodes: Sequence[Table],
    graph_names: Sequence[str],
    roles: Roles,
    alone: bool,
) -> RawEdges:
    """A table that is `alone` must have the columns that the options name."""
    flags = {
        "--edge-source": roles.options.edge_source,
        "--edge-target": roles.options.edge_target,
        "--edge-weight": roles.options.edge_weight,
    }
    named = list(filter(None, flags.values()))
    table, all_nodes = _listed(name, file, named, nodes, roles)
    graph = find_any(graph_names, table.frame.columns)
    columns = [name for name in table.frame.columns if name != graph]
    source, target, weight = given = [
        column and (require(column, columns, flag, file.name) if alone else find(column, columns))
        for flag, column in flags.items()
    ]
    check_roles([*filter(None, given)], table.origin.name, "the source, the target and the weight")
    if weight is None and roles.weight(columns) not in given:
        weight = roles.weight(columns)
    if source is None or target is None:
        free = [column for column in columns if column != weight]
        free = _without_labels(table, free, nodes, roles)
        source, target = find_pair(table, nodes, free, source, target, roles)
    table = with_text(table, source, target, graph)
    taken = [source, target, weight, *found(roles.options.ignore, columns)]
    if not table.has_header and "column_3" in set(columns) - set(taken):
        table = with_times(table, roles.predicting)
    for column in source, target:
        if (row := first(table.frame[column].is_null())) is not None:
            cause = f"the edge has no node in column {shown(column)}."
            raise table.origin.error(row, f"{cause} Fill it in, or remove the row.")
    return RawEdges(
        **vars(table),
        source=source,
        target=target,
        weight=weight,
        graph=graph,
        name=name,
        nodes=all_nodes,
    )


def _without_labels(
    table: Table, columns: list[str], nodes: Sequence[Table], roles: Roles
) -> list[str]:
    """The target of an edge, its split and its relation are none of its nodes."""
    if not table.has_header or roles.known_pairs(columns) or len(columns) == 2:
        return columns
    of_nodes = [name for own in nodes for name in own.frame.columns]
    labels = edge_roles([only(table.frame, columns)], of_nodes, roles.options, roles.trained)
    if labels is None:
        return columns
    rest = [name for name in columns if not find_any(labels.aside, [name])]
    things = [name for name in rest if thing(name) is not None]  # user,item,rating,timestamp
    return things if len(things) == 2 and not nodes else rest if len(rest) > 1 else columns


def _listed(
    name: str, file: Source, named: list[str], nodes: Sequence[Table], roles: Roles
) -> tuple[Table, pl.Series | None]:
    """A row for each edge, with the header settled. Then the nodes, if the form lists them."""

    def is_header(row: Sequence[str]) -> bool:
        return bool(roles.known_pairs(row)) or names_endpoints(row) or is_cytoscape(row)

    def is_node(ids: pl.Series) -> pl.Series:
        cells = [spell(column) for table in nodes for column in table.frame]
        return ids.is_in(pl.concat(cells).implode())

    table = read_cells(file, named, is_header, is_name=is_node if nodes else None)
    if table.frame.width < 2:
        raise table.origin.error(
            0, "an edge needs two cells, separated by a comma, a semicolon, a tab or spaces."
        )
    columns, all_nodes = table.frame.columns, None
    if not (as_listed := roles.pair_is_named(columns)):
        table, all_nodes = from_matrix(table, nodes) or (from_edge_index(table, nodes), None)
        table = table if names_endpoints(columns) else from_cytoscape(table)
    table = settle_edge_header(from_dicts(table, as_listed), nodes, as_listed)
    check_declared_sizes(table)
    return roles.qualified(table, name, "edges"), all_nodes
