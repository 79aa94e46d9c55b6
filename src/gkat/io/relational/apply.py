"""Applying a stored schema to a `Dataset` that was read without it."""

from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import EdgeTable
from gkat.data.endpoints import find_endpoints
from gkat.data.ids import rows_of
from gkat.data.names import found
from gkat.data.parse.text import spell
from gkat.data.schema import NODE_TABLE, EdgeSpec, NodeSpec, Schema
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.edge_table import edge_weights
from gkat.io.relational.infer import Pair, Roles
from gkat.words import shown


def conform(data: Dataset, schema: Schema) -> Dataset:
    """With the node types, relations and edge roles of training, unless the user named others."""
    if not data.schema.edges:
        return data
    roles, read, nodes = Roles(Options(), schema), data.schema, data.nodes
    if _guessed_otherwise(data, roles) and data.read_again and (again := data.read_again(schema)):
        return again
    if schema.edges and read.bipartite != schema.bipartite:
        raise InputError(
            f"The model's sources and targets are {'two sets' if schema.bipartite else 'one set'} "
            f"of nodes. Pass bipartite={schema.bipartite} to gkat.read."
        )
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


def _guessed_otherwise(data: Dataset, roles: Roles) -> bool:
    """Whether reading has settled, beyond undoing, something that training settled another way."""
    read, trained = data.schema, roles.schema
    if not trained.edges:
        return False
    for table, columns in read.left_out.items():
        aside = [name for name, role in columns.items() if role in ("split", "ignored")]
        known = [*read.ignore, *trained.left_out.get(table, ()), "split"]
        if set(aside) - set(found(known, aside)):
            return True
    for spec in read.edges.values():
        if spec.weight and spec.weight not in spec.named and roles.is_edge_input(spec.weight):
            return True
    weights = {roles.weight(spec.columns) for spec in read.edges.values()}
    timed = (c for t in data.edges.tables for c in t.columns if c.dtype.is_temporal())
    return _sides(read) != _sides(trained) or any(c.name in weights for c in timed)


def _sides(schema: Schema) -> tuple[bool, list[list[tuple[str, NodeSpec | None]]]]:
    """Whether there are two sets of ids, and the node type on each side of each relation."""
    specs = (spec for spec in schema.edges.values() if spec.sides)
    return schema.bipartite, [[(name, schema.nodes.get(name)) for name in s.sides] for s in specs]


def _with_pair(
    table: EdgeTable, spec: EdgeSpec, roles: Roles, data: Dataset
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


def _with_weight(table: EdgeTable, spec: EdgeSpec, roles: Roles) -> tuple[EdgeTable, EdgeSpec]:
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
