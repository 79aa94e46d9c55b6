"""One networkx graph or several: attributes are columns."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable
from gkat.data.names import find, find_any, found, require
from gkat.data.origin import Origin, first
from gkat.data.schema import Schema
from gkat.data.split_columns import find_split_column, split_from_column
from gkat.data.splits import MASKS, split_from_masks
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.notes import note
from gkat.words import counted, listed, shown

_GRAPH = "The graph"
_USUAL = ("y", "label", "target")
_OF_NETWORKX = ("name", "node_default", "edge_default", "mode")
Attributes = dict[str, list[Any]]


def is_graph(obj: object) -> bool:
    return all(hasattr(obj, name) for name in ("nodes", "edges", "adj", "is_multigraph"))


def read(
    graphs: Sequence[Any], collection: bool, options: Options, schema: Schema | None
) -> Dataset:
    """Join graphs into one."""
    keys = [(i, node) for i, graph in enumerate(graphs) for node in graph.nodes]
    options.refuse(["--split"], "a networkx graph, which stores one split at most")
    rows = {key: row for row, key in enumerate(keys)}
    if not rows:
        raise InputError(f"{_GRAPH} has no nodes.")
    directed = graphs[0].is_directed()
    if any(graph.is_directed() != directed for graph in graphs):
        raise InputError("Some graphs are directed and some are not. Convert them to one kind.")
    if options.directed and not directed:
        raise InputError("directed does not apply to an undirected graph. Pass a DiGraph.")
    links = [
        (rows[i, u], rows[i, v], attributes)
        for i, graph in enumerate(graphs)
        for u, v, attributes in graph.edges(data=True)
    ]
    nodes = _by_name(attributes for graph in graphs for _, attributes in graph.nodes(data=True))
    edges = _by_name(attributes for *_, attributes in links)
    # Coordinates are columns, as they are for PyG data, so that one model serves both.
    narrow = ["pos"]
    if schema is None:
        per_graph, labels = _take_labels(graphs, collection, nodes, edges, options)
    else:
        per_graph, labels = schema.target.table == "graph", {}
        _drop(schema.ignore, nodes, edges)
        if not per_graph:  # A vector of labels must not join the features.
            narrow += found(schema.target.named, list(nodes)) or found(_USUAL, list(nodes))[:1]
    wide = sorted(name for name in nodes if name not in narrow and _has_vectors(nodes[name]))
    vectors = [m for name in wide if (m := _vectors(name, nodes[name])) is not None]
    columns = _frame({name: values for name, values in nodes.items() if name not in wide})
    matrix = arrays.feature_matrix(np.hstack(vectors), len(rows), _GRAPH) if vectors else None

    weight = None
    of_edges = [name for name in options.target if not found([name], labels["targets"].columns)]
    if schema and schema.target.table == "edge":
        of_edges = schema.target.named
    if "weight" in edges and not found(of_edges, ["weight"]):
        # networkx itself takes a missing weight as 1.
        if missing := edges["weight"].count(None):
            note(f"{_GRAPH} gives no weight for {counted(missing, 'edge')}, so 1 is used.")
        values = np.array([1 if value is None else value for value in edges.pop("weight")])
        weight = arrays.weights(values, len(links), "The edge attribute 'weight'")
    index = np.array([(u, v) for u, v, _ in links], dtype=np.int32).reshape(-1, 2).T
    batch = np.array([i for i, _ in keys], np.int64)
    ids = row_numbers(len(rows)) if per_graph or len(graphs) > 1 else _ids(graphs[0])
    return Dataset.of(
        replace(options, directed=directed).schema(),
        NodeTable(ids, columns, matrix=matrix),
        Edges([EdgeTable(index, weight, _frame(edges))], both_ways=not directed),
        GraphTable(row_numbers(len(graphs)), batch) if per_graph else None,
        **labels,
    )


def _take_labels(
    graphs: Sequence[Any], collection: bool, nodes: Attributes, edges: Attributes, options: Options
) -> tuple[bool, dict[str, Any]]:
    """Whether rows are graphs, and the targets and the split, which leave the attributes.

    The graphs of a `collection` are the rows, unless only their nodes have targets.
    """
    wholes = _by_name(graph.graph for graph in graphs)
    for name in options.ignore:
        require(name, list(nodes | edges | wholes), "ignore", _GRAPH)
        _drop([name], nodes, edges, wholes)
    on_graphs, on_nodes = (find_any(options.target or _USUAL, list(a)) for a in (wholes, nodes))
    per_graph = collection and bool(on_graphs or not on_nodes)
    own, count = (wholes, len(graphs)) if per_graph else (nodes, sum(map(len, graphs)))
    # `io.pairs` takes those of the edges.
    named = [
        n for n in options.target if collection or find(n, list(own)) or not find(n, list(edges))
    ]
    names = [require(name, list(own), "target", _GRAPH) for name in named]
    names = names if options.target else found(_USUAL, list(own))[:1]
    targets = _frame({name: own.pop(name) for name in dict.fromkeys(names)})
    targets = arrays.without_ignore_index(targets, options.task)
    masks = {
        part: np.array([bool(flag) for flag in own.pop(name)])
        for part, name in MASKS.items()
        if name in own
    }
    split = split_from_masks(masks, count, None, _GRAPH)
    if split is None:
        parts = _frame({name: values for name, values in own.items() if not _has_vectors(values)})
        if stored := find_split_column(parts):
            split = split_from_column(parts[stored], Origin())
            del own[stored]
    if unused := [name for name in wholes if name not in _OF_NETWORKX]:
        note(
            f"The attributes of the whole graph are not used: {listed(unused)}. "
            "Copy one to the nodes to make it an input."
        )
    keys = (key for graph in graphs if graph.is_multigraph() for *_, key in graph.edges(keys=True))
    if not all(isinstance(key, Integral) for key in keys):
        note("The keys of the edges are not used. To tell relations apart, make them an attribute.")
    return per_graph, {"targets": targets, "split": split}


def _drop(names: Sequence[str], *tables: Attributes) -> None:
    for attributes in tables:
        for name in found(names, list(attributes)):
            del attributes[name]


def _ids(graph: Any) -> pl.Series:
    whole = all(isinstance(node, Integral) and abs(int(node)) < 2**63 for node in graph.nodes)
    ids = pl.Series("id", [int(node) if whole else str(node) for node in graph.nodes])
    if (row := first(ids.is_duplicated())) is not None:
        raise InputError(f"Two nodes are both written {shown(ids[row])}. Relabel one of them.")
    return ids


def _by_name(items: Iterable[Mapping[Any, Any]]) -> Attributes:
    items = list(items)
    names = dict.fromkeys(name for item in items for name in item)
    return {str(name): [_plain(item.get(name)) for item in items] for name in names}


def _plain(value: Any) -> Any:
    """numpy's and torch's values as Python's, and NaN as None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and np.isnan(value) else value


def _has_vectors(values: list[Any]) -> bool:
    """Lists among more single values, as OSMnx gives a merged street, are odd cells of text."""
    lists = sum(isinstance(value, list | tuple) for value in values)
    return 2 * lists >= sum(value is not None for value in values) > 0


def _vectors(name: str, values: list[Any]) -> np.ndarray | None:
    if not _has_vectors(values):
        return None
    missing = [np.nan] * len(next(value for value in values if isinstance(value, list | tuple)))
    try:
        rows = [missing if value is None else value for value in values]
        return np.array(rows, dtype=np.float64).reshape(len(values), -1)
    except (TypeError, ValueError):
        raise InputError(
            f"The attribute {shown(name)} must hold vectors of numbers, all of one length. "
            f"Correct it, or pass ignore={name!r}."
        ) from None


def _frame(attributes: Attributes) -> pl.DataFrame:
    columns = []
    for name, values in attributes.items():
        if (matrix := _vectors(name, values)) is not None:
            columns += arrays.named_columns(matrix, name).get_columns()
            continue
        known = [value for value in values if value is not None]
        if all(isinstance(value, bool) for value in known):
            columns.append(pl.Series(name, values, pl.Boolean))
        elif all(isinstance(value, int) and abs(value) < 2**63 for value in known):
            columns.append(pl.Series(name, [v if v is None else int(v) for v in values], pl.Int64))
        elif all(isinstance(value, Real) for value in known):
            columns.append(pl.Series(name, [v if v is None else float(v) for v in values]))
        else:
            text = [v.isoformat() if isinstance(v, datetime.date) else v for v in values]
            columns.append(pl.Series(name, [v if v is None else str(v) for v in text], pl.String))
    return pl.DataFrame(columns)
