"""Reading node and edge tables together, since each helps to make out the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gkat.data.dataset import EdgeRoles, TableKind
from gkat.data.names import find_any
from gkat.io import node_ids
from gkat.io.options import Options
from gkat.io.relational.edge_table import EdgeTable, read_edge_table
from gkat.io.relational.graph_table import require_graph_column
from gkat.io.relational.node_kinds import combine
from gkat.io.relational.node_table import (
    Nodes,
    no_nodes,
    read_node_table,
    settle_header,
    settle_id,
)
from gkat.io.source import Source

_NUMBERED_IN_EACH = "If each graph numbers its own nodes, give the edge table the column 'graph'."


def read_nodes_and_edges(
    edges: Mapping[str, Source],
    nodes: Mapping[str, Source],
    graph_names: Sequence[str],
    options: Options,
) -> tuple[Nodes, list[TableKind], list[EdgeTable]]:
    """`graph_names` are what a column that names each row's graph may be called, if any does."""
    tables = [read_node_table(source, options) for source in nodes.values()]
    trained = _trained_roles(options)
    links = []
    for name, source in edges.items():
        link = read_edge_table(
            source, tables, options.edge_roles, trained, graph_names, len(edges) == 1
        )
        links.append(replace(link, name=name))
    if scoped := any(link.graph for link in links) or (graph_names and not tables):
        for link in links:
            require_graph_column(link.table, graph_names)
    if not tables:
        origin, graph = links[0].table.origin, links[0].graph
        empty = no_nodes(origin, "id", *filter(None, [graph]))
        return replace(empty, scope=graph), [], links

    parts, ends = [], [side for link in links for side in link.ends]
    for name, table in zip(nodes, tables, strict=True):
        table = settle_header(table, ends)
        graph = require_graph_column(table, graph_names) if graph_names else None
        id = settle_id(table, links, graph, len(nodes) == 1, options)
        part = Nodes(table, id, name, graph if scoped else None)
        advice = _NUMBERED_IN_EACH if graph and not scoped else ""
        node_ids.check_ids(table, part.id, part.keys, advice)
        parts.append(part)
    whole, kinds, links = combine(parts, links, options)
    if scoped:
        whole = replace(whole, scope=find_any(graph_names, whole.frame.columns))
    return whole, kinds, links


def _trained_roles(options: Options) -> list[EdgeRoles]:
    if options.trained is None:
        return []
    kinds = options.trained.tables.edges if options.trained.tables else []
    roles = [options.trained.edge_roles] if len(kinds) < 2 else [kind.roles for kind in kinds]
    return list(filter(None, roles))
