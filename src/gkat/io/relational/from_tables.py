"""The format of node and edge tables. They are read together, since each explains the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.names import find_any, only, unused
from gkat.data.origin import Origin
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io.feature_ids import read_features
from gkat.io.options import Options
from gkat.io.pairs.roles import edge_roles
from gkat.io.relational.assemble import Assembly
from gkat.io.relational.edge_table import RawEdges, read_edge_table
from gkat.io.relational.first_row import settle_header
from gkat.io.relational.graph_table import read_graph_table, require_graph_column
from gkat.io.relational.infer import Roles
from gkat.io.relational.neo4j import is_neo4j_export
from gkat.io.relational.node_table import Nodes, check_ids, read_node_table, settle_id
from gkat.io.relational.node_types import Combined, combine
from gkat.io.source import Source, is_frame, table_source
from gkat.io.tables.rows import Table
from gkat.words import listed

_EDGES_ALONE = "edges alone: it needs a node table, given with --nodes"
_NUMBERED_IN_EACH = "If each graph numbers its own nodes, give the edge table the column 'graph'."


def accepts(options: Options, schema: Schema | None) -> bool:
    return True


def read(options: Options, schema: Schema | None) -> Dataset:
    if options.nodes is None and is_neo4j_export(options.graph):
        options = replace(options, nodes=options.graph)
    roles, node_files = Roles(options, schema), named_sources(options.nodes, "nodes")
    options.refuse(["--smiles", "--input"], "the tables of a graph, only to a table of SMILES")
    options.refuse(["--split"], "tables, whose split is named by --split-column")
    if options.graphs is None and schema is None:
        options.refuse(["--graph-column"], "one graph: pass the table of graphs with --graphs")
    if bare := not node_files and options.graphs is None:
        options.refuse(["--id", "--unknown-nodes"], _EDGES_ALONE)
    if not (edge_files := named_sources(options.graph, "edges")):
        raise InputError("The list of edge tables is empty.")
    source = None if options.graphs is None else table_source(options.graphs, "graphs")
    features = read_features(options.features)
    graphs = None if source is None else read_graph_table(source, roles)
    graph_names = roles.graph_names(graphs) if graphs or roles.schema.graph_column else []
    if graph_names:
        if options.bipartite:
            options.refuse(["--bipartite"], "many graphs, whose nodes have one set of ids")
        roles.options = replace(roles.options, bipartite=False)
    tables = {name: read_node_table(file, roles) for name, file in node_files.items()}
    given, alone = list(tables.values()), len(edge_files) == 1
    edges = [
        read_edge_table(name, file, given, graph_names, roles, alone)
        for name, file in edge_files.items()
    ]
    roles.expand_targets([*given, *filter(None, [graphs]), *edges])
    if bare:
        _require_edge_targets(edges, roles)
    nodes, types, edges, bipartite = _nodes(tables, edges, graph_names, roles)
    column = require_graph_column(nodes, graph_names) if graph_names else None
    unknown_nodes = options.unknown_nodes if tables else "add"
    whole = Assembly(nodes, types, edges, features, given, roles, unknown_nodes, bipartite)
    del edges  # Their ids take most of the memory.
    return whole.many_graphs(graphs, column) if column else whole.one_graph()


def _require_edge_targets(edges: Sequence[RawEdges], roles: Roles) -> None:
    options, frames = roles.options, [only(raw.frame, raw.others) for raw in edges]
    if edge_roles(frames, [], options, roles.trained) is None:
        columns = list(dict.fromkeys(name for frame in frames for name in frame.columns))
        hint = f"unless it names a column of the edges ({listed(columns)})" if columns else ""
        options.refuse(["--target"], ", ".join(filter(None, [_EDGES_ALONE, hint])))
        options.refuse(["--split-column"], _EDGES_ALONE)


def named_sources(given: Any, role: str) -> dict[str, Source]:
    """Each table under a short name of its own."""
    if isinstance(given, Mapping):
        sources = {str(name): table_source(table, role) for name, table in given.items()}
        return {n: s if s.path else replace(s, name=f"the frame {n}") for n, s in sources.items()}
    named: dict[str, Source] = {}
    for table in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        source = table_source(table, role)
        name = unused(source.stem, list(named))
        again = is_frame(table) and name != source.stem
        named[name] = replace(source, name=f"the frame {name}") if again else source
    return named


def _nodes(
    tables: Mapping[str, Table], edges: list[RawEdges], graph_names: Sequence[str], roles: Roles
) -> Combined:
    """`graph_names` are what a column that names each row's graph may be called, if any does."""
    if scoped := any(raw.graph for raw in edges) or (graph_names and not tables):
        for raw in edges:
            require_graph_column(raw, graph_names)
    parts, endpoints = [], [ids for raw in edges for ids in raw.endpoints]
    for name, table in tables.items():
        table = roles.qualified(settle_header(table, endpoints), name, "nodes")
        graph = require_graph_column(table, graph_names) if graph_names else None
        part = settle_id(table, endpoints, graph, len(tables) == 1, roles)
        part = replace(part, name=name, scope=graph if scoped else None)
        check_ids(part, part.id, part.keys, _NUMBERED_IN_EACH if graph and not scoped else "")
        parts.append(part)
    if (whole := combine(parts, edges, roles)) is None:
        origin, graph = Origin(edges[0].origin.name), edges[0].graph
        frame = pl.DataFrame(schema=dict.fromkeys(filter(None, ["id", graph]), pl.String))
        return Combined(Nodes(frame, origin, id="id", scope=graph), {}, edges)
    if scoped:
        scope = find_any(graph_names, whole.nodes.frame.columns)
        whole = whole._replace(nodes=replace(whole.nodes, scope=scope))
    return whole
