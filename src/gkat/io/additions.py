"""Rows that arrive for a graph that is loaded already. They are read under the model's schema."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, NodeTable
from gkat.data.edges import EdgeTable
from gkat.data.names import find, found, only, stack, without
from gkat.data.origin import Origin, stacked_origin
from gkat.data.parse.text import spell
from gkat.data.schema import NODE_TABLE, Schema
from gkat.errors import InputError
from gkat.io.arrays import feature_matrix
from gkat.io.feature_ids import FeatureIds, read_features
from gkat.io.options import Options
from gkat.io.relational.edge_table import read_edge_table
from gkat.io.relational.first_row import settle_header
from gkat.io.relational.from_tables import named_sources
from gkat.io.relational.infer import Roles
from gkat.io.relational.linking import link_features
from gkat.io.relational.node_table import (
    Nodes,
    check_ids,
    owner,
    read_node_table,
    settle_id,
    with_plain_numbers,
)
from gkat.words import listed, shown


class NewEdges(NamedTuple):
    table: EdgeTable
    """Its `index` is yet to be filled in."""
    ends: tuple[pl.Series, pl.Series]
    types: list[str | None]
    """Of the sources and of the targets, where the table shows them."""
    origin: Origin


def new_nodes(given: Any, features: Any, data: Dataset, schema: Schema) -> NodeTable:
    """With every column of `data`'s nodes. Rows of `features` alone are numbered on from those."""
    parts, matrix, feature_ids = _node_tables(given, schema), read_features(features), None
    if parts:
        nodes = _stacked(parts, data, schema)
    elif isinstance(matrix, FeatureIds):
        nodes = Nodes(matrix.nodes.to_frame("id"), Origin(matrix.name), id="id")
    else:
        numbers = np.arange(data.num_nodes, data.num_nodes + matrix.shape[0])
        nodes = Nodes.of(Nodes(pl.DataFrame({"id": numbers}), Origin("features"), id="id"), "id")
    if isinstance(matrix, FeatureIds):
        nodes, matrix, feature_ids = link_features(nodes, matrix, "error")
    elif matrix is not None:
        matrix = feature_matrix(matrix, len(nodes.ids), "features")
    types = nodes.frame.get_column(NODE_TABLE, default=None)
    columns = without(nodes.frame, [nodes.id])
    return NodeTable(nodes.ids, columns, nodes.origin, matrix, feature_ids, types)


def blank_nodes(ids: pl.Series, types: pl.Series, data: Dataset) -> NodeTable:
    """For ids that only edges name."""
    columns, matrix = data.nodes.columns.clear(len(ids)), data.nodes.matrix
    matrix = None if matrix is None else matrix[np.zeros(len(ids), int)] * 0
    if data.nodes.types is None:
        return NodeTable(ids, columns, Origin("edges"), matrix, data.nodes.feature_ids)
    columns = columns.with_columns(types := types.alias(NODE_TABLE))
    return NodeTable(ids, columns, Origin("edges"), matrix, data.nodes.feature_ids, types)


def new_edges(given: Any, schema: Schema) -> Iterator[NewEdges]:
    if isinstance(given, list | tuple) and given and isinstance(given[0], list | tuple):
        if any(np.shape(pair) != (2,) for pair in given):
            raise InputError("edges is a table, or a list of pairs of ids such as [('a', 'b')].")
        spec = schema.relation
        names = (spec.source, spec.target) if spec else ("source", "target")
        given = pl.DataFrame(
            {str(n): [str(pair[i]) for pair in given] for i, n in enumerate(names)}
        )
    roles = Roles(Options(), schema)
    stubs = [Nodes(pl.DataFrame(), Origin(), id=own.id, name=n) for n, own in schema.nodes.items()]
    for name, source in named_sources(given, "edges").items():
        raw = read_edge_table(name, source, [], [], roles, alone=False)
        unlinked = (
            pl.zeros(raw.frame.height, pl.Int64, eager=True).alias(e.name) for e in raw.endpoints
        )
        table, spec = replace(raw, frame=raw.frame.with_columns(unlinked)).parsed([], roles)
        (relation,), _ = roles.relations({name: spec})
        owners = (owner(column, stubs) for column in (raw.source, raw.target))
        types: Any = roles.sides(raw.frame.columns) or [
            None if i is None else stubs[i].name for i in owners
        ]
        yield NewEdges(replace(table, relation=relation), raw.endpoints, types, raw.origin)


def is_empty(given: Any) -> bool:
    """A batch with nothing in it."""
    if isinstance(given, Mapping | list | tuple):
        return not given
    return given is None or getattr(given, "shape", ())[:1] == (0,)


def new_labels(given: Any, schema: Schema) -> Iterator[tuple[Nodes, pl.DataFrame]]:
    """The nodes of each table or of a dict from ids to labels, and the targets that it has."""
    names = schema.target.columns
    if isinstance(given, Mapping):
        if len(names) > 1:
            raise InputError("For several targets, labels is a table of ids and their columns.")
        if any(np.ndim(label) for label in given.values()):
            raise InputError("labels is a table, or a dict with one label for each id.")
        cells = {
            "id": list(map(str, given)),
            names[0]: pl.Series(list(given.values()), strict=False),
        }
        tables = [Nodes(pl.DataFrame(cells), Origin("labels"), id="id")]
    else:
        tables = _node_tables(given, schema, "labels")
    for nodes in tables:
        if not (targets := found(names, nodes.frame.columns)):
            raise InputError(
                f"{nodes.origin.name} has no labels: it lacks the target {listed(names)}."
            )
        yield nodes, only(nodes.frame, targets)


def _node_tables(given: Any, schema: Schema, role: str = "nodes") -> list[Nodes]:
    roles, none, parts = Roles(Options(), schema), pl.Series(dtype=pl.String), []
    ids = list(dict.fromkeys([*(own.id for own in schema.nodes.values() if own.id), "id"]))
    if isinstance(given, Mapping) and found(ids, list(map(str, given))):
        raise InputError(
            f"{role} is a table, or a dict of tables. Make a data frame of these columns."
        )
    for name, source in named_sources(given, role).items():
        table = settle_header(read_node_table(source, roles), [])
        if schema.nodes and not found(ids, table.frame.columns):  # A guess could not be taken back.
            raise InputError(f"{table.origin.name} has no column of ids. Name it {shown(ids[0])}.")
        parts.append(replace(settle_id(table, [none], None, False, roles), name=name))
        check_ids(parts[-1], parts[-1].id)
    return parts


def _stacked(parts: list[Nodes], data: Dataset, schema: Schema) -> Nodes:
    """Each table must have the columns of its type. Those of the other types are empty."""
    roles, frames = Roles(Options(), schema), []
    types, several = roles.node_types({own.name: own.spec(roles) for own in parts}, apart=False)
    for part, node_type in zip(parts, types, strict=True):
        frame = with_plain_numbers(part, [part.id])
        columns = [spell(frame[part.id]).alias(data.ids.name)]
        for name in data.nodes.columns.columns if several else ():
            bare = name.removeprefix(f"{node_type}.")
            if column := find(bare, frame.columns):
                columns.append(frame[column].alias(name))
            elif bare == name:
                value = node_type if name == NODE_TABLE else None
                columns.append(
                    pl.repeat(value, frame.height, dtype=pl.String, eager=True).alias(name)
                )
        frames.append(pl.DataFrame(columns if several else [*columns, *without(frame, [part.id])]))
    origin = stacked_origin([own.origin for own in parts], [len(own.ids) for own in parts])
    return Nodes(stack(frames), origin, id=data.ids.name)
