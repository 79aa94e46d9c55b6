"""From the ids that edges and feature lists name to rows of the nodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.ids import in_order_of_appearance, locate, rows_of
from gkat.data.origin import counted, first
from gkat.io.feature_ids import FeatureIds
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.node_table import SCOPED, Nodes, unknown
from gkat.notes import note


def link(
    nodes: Nodes, edges: Sequence[RawEdges], unknown_nodes: str
) -> tuple[Nodes, list[RawEdges]]:
    """The edge tables with node rows for ids, after dealing with ids that have no row."""
    linked, given = [], not nodes.frame.is_empty()
    for table in edges:
        keys = _keys(table)
        if nodes.frame.is_empty():
            nodes = add(nodes, in_order_of_appearance(*keys))
        index = rows_of(keys, nodes.keys)
        lost = (index[0] < 0) | (index[1] < 0)
        if lost.any() and unknown_nodes == "add":
            unseen = (k.set(pl.Series(at >= 0), None) for k, at in zip(keys, index, strict=True))
            nodes = add(nodes, in_order_of_appearance(*unseen), given)
            index, lost = rows_of(keys, nodes.keys), np.zeros_like(lost)
        elif lost.any() and unknown_nodes == "drop":
            dropped = counted(int(lost.sum()), "edge")
            note(f"Dropped {dropped} to nodes that {nodes.origin.name} lacks.")
        elif lost.any():
            row = int(lost.argmax())
            key = keys[0 if index[0][row] < 0 else 1][row]
            count = f" ({lost.sum():,} of {counted(len(lost), 'edge')} name such a node)"
            raise table.table.origin.error(row, unknown(key, nodes, "edges", count))
        rows = map(pl.Series, (table.source, table.target), index)
        numbered = replace(table.table, frame=table.table.frame.with_columns(rows))
        linked.append(replace(table, table=numbered.filter(pl.Series(~lost))))
    return nodes, linked


def add(nodes: Nodes, keys: pl.Series, noted: bool = False) -> Nodes:
    if keys.is_empty():
        return nodes
    new = keys.to_frame(nodes.id)
    if nodes.scope is not None:
        new = keys.str.splitn(SCOPED, 2).struct.unnest()
        new.columns = [nodes.scope, nodes.id]
    if noted:
        note(f"Added {counted(len(new), 'node')} that {nodes.origin.name} lacks, with empty cells.")
    return nodes.holding(pl.concat([nodes.frame, new], how="diagonal"))


def link_features(
    nodes: Nodes, lists: FeatureIds, unknown_nodes: str
) -> tuple[Nodes, csr_array, tuple[str, ...]]:
    """Where ids are distinct only within a table or a graph, a key reads `table:id`."""
    keys = lists.nodes if nodes.scope is None else lists.nodes.str.replace(":", SCOPED)
    rows = locate(keys, nodes.keys)
    if (row := first(rows.is_null())) is not None:
        if nodes.scope is not None and SCOPED not in keys[row]:
            example = nodes.keys[0].replace(SCOPED, ":")
            raise lists.error(row, f"ids repeat here, so a key must read like {example!r}.")
        if unknown_nodes == "error":
            raise lists.error(row, unknown(keys[row], nodes, "entries"))
        if unknown_nodes == "add":
            nodes = add(nodes, keys.filter(rows.is_null()), noted=True)
            rows = locate(keys, nodes.keys)
        else:
            lost = counted(rows.null_count(), "node")
            note(f"Dropped the features of {lost} that {nodes.origin.name} lacks.")
    if missing := len(nodes.ids) - rows.drop_nulls().n_unique():
        note(f"{lists.name} lists no features for {counted(missing, 'node')}.")
    return nodes, *lists.matrix(rows, len(nodes.ids))


def _keys(table: RawEdges) -> list[pl.Series]:
    if table.graph is not None:
        return [table.table.frame[table.graph] + SCOPED + side for side in table.endpoints]
    if table.scopes is not None:
        return [
            scope + SCOPED + ids for scope, ids in zip(table.scopes, table.endpoints, strict=True)
        ]
    return list(table.endpoints)
