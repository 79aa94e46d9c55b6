"""Finding the nodes that edges and features name, and what to say of ids that have no node."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.endpoints import side
from gkat.data.ids import as_seen, in_order_of_appearance, locate, rows_of
from gkat.data.origin import first
from gkat.io.feature_ids import FeatureIds
from gkat.io.relational.edge_pair import fitting_columns
from gkat.io.relational.edge_table import RawEdges
from gkat.io.relational.node_table import SCOPED, Nodes, loose, near_miss, unknown
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, listed, shown


def link(
    nodes: Nodes, edges: Sequence[RawEdges], unknown_nodes: str, training: bool
) -> tuple[Nodes, list[RawEdges]]:
    """The edge tables with node rows for ids, after dealing with ids that have no row."""
    linked, given = [], not nodes.frame.is_empty()
    for table in edges:
        keys = _keys(table)
        if table.nodes is not None and not given:
            nodes = add(nodes, table.nodes.filter(~table.nodes.is_in(nodes.ids.implode())))
        if nodes.frame.is_empty():
            nodes = add(nodes, in_order_of_appearance(*keys))
        index = rows_of(keys, nodes.keys)
        lost = (index[0] < 0) | (index[1] < 0)
        if given and 2 * lost.sum() > len(lost) and (training or unknown_nodes == "error"):
            _check_fit(table, nodes, index, unknown_nodes, len(edges) == 1)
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
            raise table.origin.error(row, unknown(key, nodes, "edges", count))
        rows = map(pl.Series, (table.source, table.target), index)
        linked.append(replace(table, frame=table.frame.with_columns(rows)).filter(pl.Series(~lost)))
    if not given or unknown_nodes == "add":
        _note_lookalikes(nodes)
    return nodes, linked


def _check_fit(
    table: RawEdges, nodes: Nodes, index: Sequence[np.ndarray], unknown_nodes: str, alone: bool
) -> None:
    """Most edges name an unknown node. Dropping them, or adding their nodes, would hide why."""
    pair, lost = [table.source, table.target], (index[0] < 0) | (index[1] < 0)
    # Small numbers, such as ratings, may be ids by chance.
    varied = [n for n in table.others if table.frame[n].n_unique() > min(10, len(lost) / 3)]
    ids = Table(nodes.ids.to_frame(), nodes.origin)
    fitting = fitting_columns(table.frame, [*pair, *varied], [ids])
    others = len(fitting) > 1 and not set(pair) <= set(fitting)
    unseen = all((rows < 0).all() for rows in index)
    hopeless = {
        "error": others or lost.all(),
        "drop": lost.all() and (alone or others),
        "add": unseen and (alone or others),
    }
    if not hopeless[unknown_nodes]:
        return
    row = int(lost.argmax())
    id = table.endpoints[0 if index[0][row] < 0 else 1][row]
    advice = "Give the other nodes a table with --nodes, or pass --unknown-nodes add to add them."
    if others:
        source, target = map(
            quote, sorted(sorted(fitting[:2], key=table.frame.columns.index), key=side)
        )
        advice = (
            f"Columns {listed(fitting)} do hold its ids: pass --edge-source {source} "
            f"--edge-target {target}."
        )
    elif unseen:
        advice = (
            f"Its ids are like {shown(nodes.ids[0])}. Spell them alike in both tables, or name "
            "other columns with --id, or with --edge-source and --edge-target."
        )
    raise table.origin.error(
        row,
        f"node {shown(id)} is not in column {shown(nodes.id)} of {nodes.origin.name} "
        f"({lost.sum():,} of {counted(len(lost), 'edge')} name such a node)."
        f"{near_miss(id, nodes.ids)} {advice}",
    )


def _note_lookalikes(nodes: Nodes) -> None:
    """Nodes that come from the edges are as many as their spellings."""
    ids = nodes.ids.unique(maintain_order=True) if nodes.scope else nodes.ids
    if ids.str.contains(r"^(?:0|[1-9][0-9]*)$").all():
        return
    keys = loose(ids)
    if (row := first(again := ~keys.is_first_distinct())) is not None:
        other = ids[keys.index_of(keys[row]) or 0]
        more = f", as are {again.sum() - 1:,} more" if again.sum() > 1 else ""
        note(
            f"The ids {shown(other)} and {shown(ids[row])} are kept apart{more}. "
            "Spell them alike if they are one node."
        )


def add(nodes: Nodes, keys: pl.Series, noted: bool = False) -> Nodes:
    if keys.is_empty():
        return nodes
    if (keys.str.len_bytes() != keys.str.len_chars()).any():
        keys = keys.filter(as_seen(keys).is_first_distinct())
    new = keys.to_frame(nodes.id)
    if nodes.scope is not None:
        new = keys.str.splitn(SCOPED, 2).struct.unnest()
        new.columns = [nodes.scope, nodes.id]
    if noted:
        note(f"Added {counted(len(new), 'node')} that {nodes.origin.name} lacks, with empty cells.")
    return replace(nodes, frame=pl.concat([nodes.frame, new], how="diagonal"))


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
        return [table.frame[table.graph] + SCOPED + ids for ids in table.endpoints]
    if table.scopes is None:
        return list(table.endpoints)
    return [scope + SCOPED + ids for scope, ids in zip(table.scopes, table.endpoints, strict=True)]
