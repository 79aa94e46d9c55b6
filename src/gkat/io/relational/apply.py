"""Applying a stored schema: to new tables, or to a `Dataset` that was read without it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import EdgeTable
from gkat.data.ids import rows_of
from gkat.data.names import find, find_any, find_endpoints, fold, found, only
from gkat.data.origin import shown
from gkat.data.parse.text import spell
from gkat.data.schema import NODE_TABLE, EdgeSpec, Schema
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.edge_table import edge_weights
from gkat.io.relational.infer import Inference, Pair, RowColumns, Specs
from gkat.io.tables.table import Table


class Application(Inference):
    """Only what the new tables name differently is inferred."""

    def __init__(self, options: Options, schema: Schema) -> None:
        super().__init__(replace(options, ignore=(*schema.ignore, *options.ignore)))
        self.schema, self.labels = schema, schema.target.columns
        stored = [spec.id for spec in schema.nodes.values()] or [schema.id_name]
        self.ids += [schema.id, stored]
        # New tables need not have the columns that training left out.
        self.required = {"--id": tuple(n for n in options.id if not find_any(stored, [n]))}
        self.has_graphs |= schema.graph_column is not None
        self.graph_id = schema.id_name

    def graph_names(self, graphs: Table | None = None) -> list[str]:
        stored = None if self.options.graph_column else self.schema.graph_column
        return [*filter(None, [stored]), *super().graph_names(graphs)]

    def known_pairs(self, columns: Sequence[str]) -> list[Pair]:
        return [*filter(None, [self.stored_pair(columns)]), *super().known_pairs(columns)]

    def stored_pair(self, columns: Sequence[str]) -> Pair | None:
        return _pair(self._relation(columns), columns)

    def oriented(self, pair: Pair, columns: Sequence[str]) -> Pair:
        """One name from training is enough to tell the direction."""
        spec, (source, target) = self._relation(columns), pair
        crossed = (spec.target, source), (spec.source, target)
        return (target, source) if any(old and find(old, [new]) for old, new in crossed) else pair

    def weight(self, columns: Sequence[str]) -> str | None:
        name = self._relation(columns).weight
        return name and find(name, columns)

    def is_edge_input(self, name: str) -> bool:
        inputs = self.schema.edge_inputs
        return inputs is None or find_any(inputs, [name]) is not None

    def node_types(self, tables: Specs, apart: bool) -> tuple[list[str], bool]:
        return _closest(tables, self.schema.nodes)

    def relations(self, tables: Specs) -> tuple[list[str], bool]:
        return _closest(tables, self.schema.edges)

    def row_columns(self, table: Table, id: str) -> RowColumns:
        """No label is read, so no fault in one stops a prediction."""
        ignored = found(self.options.ignore, table.frame.columns, [id])
        inputs = [name for name in table.frame.columns if name not in (id, *ignored)]
        return RowColumns(only(table.frame, inputs), dict.fromkeys(ignored, "ignored"))

    def _relation(self, columns: Sequence[str]) -> EdgeSpec:
        """The first whose source and target are among the columns, or else the first."""
        specs = [*self.schema.edges.values(), EdgeSpec([])]
        return next((spec for spec in specs if _pair(spec, columns)), specs[0])


def _pair(spec: EdgeSpec, columns: Sequence[str]) -> Pair | None:
    source, target = (name and find(name, columns) for name in (spec.source, spec.target))
    return (source, target) if source and target and source != target else None


def _closest(tables: Specs, stored: Specs) -> tuple[list[str], bool]:
    """The table of training that each new one is, whatever its file is called now."""
    names = list(stored or tables)

    def fit(old: str, new: str) -> tuple[float, bool, bool]:
        a, b = (set(map(fold, spec.columns)) for spec in (stored[old], tables[new]))
        same_place = names.index(old) == list(tables).index(new)
        return len(a & b) / len(a | b), fold(old) in fold(new), same_place

    if len(stored) < 2:
        return names[:1] * len(tables), False
    return [max(names, key=lambda old: fit(old, new)) for new in tables], True


def roles_for(options: Options, schema: Schema | None) -> Inference:
    return Inference(options) if schema is None else Application(options, schema)


def conform(data: Dataset, schema: Schema) -> Dataset:
    """With the node types, relations and edge roles of training, unless the user named others."""
    if not data.schema.edges:
        return data
    roles, read, nodes = Application(Options(), schema), data.schema, data.nodes
    types, several = roles.node_types(read.nodes, apart=False)
    if several and NODE_TABLE in nodes.columns:
        names = dict(zip(read.nodes, types, strict=True))
        own = {f"{t}.{c}": f"{names[t]}.{c}" for t in names for c in read.nodes[t].columns}
        column = nodes.columns[NODE_TABLE].replace(names)
        columns = nodes.columns.with_columns(column).rename(own, strict=False)
        nodes = replace(nodes, columns=columns, types=column)

    relations, several = roles.relations(read.edges)
    names = dict(zip(read.edges, relations, strict=True))
    tables, specs = [], {}
    for table in data.edges.tables:
        name, spec = names[table.relation], read.edges[table.relation]
        if len(table):
            table, spec = _with_pair(table, spec, roles, data)
            table, spec = _with_weight(table, spec, roles)
        tables.append(table if table.relation == name else replace(table, relation=name))
        specs[name] = spec
    # Edges that stay as they are have been merged already.
    same = tables == list(data.edges.tables) and several == data.edges.by_relation
    edges = data.edges if same else replace(data.edges, tables=tables, by_relation=several)
    return replace(data, schema=replace(read, edges=specs), nodes=nodes, edges=edges)


def _with_pair(
    table: EdgeTable, spec: EdgeSpec, roles: Application, data: Dataset
) -> tuple[EdgeTable, EdgeSpec]:
    assert spec.source and spec.target
    read = spec.source, spec.target
    columns = [*read, *table.columns.columns]
    pair = roles.stored_pair(columns) or (
        read if find_endpoints(read) else roles.oriented(read, columns)
    )
    if pair == read or set(read) & set(spec.named):
        return table, spec
    spec = replace(spec, source=pair[0], target=pair[1])
    if pair == read[::-1]:
        return replace(table, index=table.index[::-1]), spec
    return _linked_again(table, read, pair, data), spec


def _linked_again(table: EdgeTable, read: Pair, pair: Pair, data: Dataset) -> EdgeTable:
    """By other columns, if the nodes and the rows are still those of the files."""
    ids = data.nodes.ids
    frame = table.columns.with_columns(map(pl.Series.alias, map(ids.gather, table.index), read))
    index = np.stack(rows_of([spell(frame[name]) for name in pair], ids))
    intact = data.schema.nodes and data.schema.unknown_nodes == "error" and not data.graphs
    rounded = any(frame[n].dtype.is_float() and (frame[n].abs() >= 2**53).any() for n in pair)
    if not intact or rounded or (index < 0).any() or not ids.is_unique().all():
        raise InputError(
            f"The model's edges run from column {shown(pair[0])} to column {shown(pair[1])}. "
            f"Pass edge_source={pair[0]!r} and edge_target={pair[1]!r} to gkat.read."
        )
    return replace(table, index=index, columns=frame.drop(pair))


def _with_weight(
    table: EdgeTable, spec: EdgeSpec, roles: Application
) -> tuple[EdgeTable, EdgeSpec]:
    if spec.weight in spec.named:
        return table, spec
    name = roles.weight(spec.columns)
    if name and name in table.columns:
        weight = edge_weights(table.columns[name], table.origin, named=True)
        earlier = [pl.Series(spec.weight, table.weight)] if spec.weight else []
        columns = table.columns.drop(name).with_columns(earlier)
        return replace(table, weight=weight, columns=columns), replace(spec, weight=name)
    if spec.weight and found(roles.options.ignore, [spec.weight]):
        return replace(table, weight=None), replace(spec, weight=None)
    return table, spec
