"""One networkx graph or several: attributes are columns."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from gkat.data.coalesce.in_memory import merge_edges
from gkat.data.dataset import TEST, TRAIN, VAL, Dataset, TargetKind
from gkat.data.names import find, find_any, require
from gkat.data.origin import Origin, shown
from gkat.data.splits import find_split_column, split_from_column, split_from_masks
from gkat.errors import InputError
from gkat.io import arrays

_GRAPH = "The graph"
_USUAL = ("y", "label", "target")
_MASKS = {TRAIN: "train_mask", VAL: "val_mask", TEST: "test_mask"}


def is_graph(obj: object) -> bool:
    return all(hasattr(obj, name) for name in ("nodes", "edges", "adj", "is_multigraph"))


def read_networkx(
    graphs: Sequence[Any],
    *,
    collection: bool,
    target: Sequence[str],
    task: TargetKind | None,
    ignore: Sequence[str],
    graph_level: bool | None,
) -> Dataset:
    """Join graphs into one. Those of a `collection` are the rows, unless only nodes have targets.

    A model knows its `graph_level`; given that, the graphs' own attributes are not read.
    """
    keys = [(i, node) for i, graph in enumerate(graphs) for node in graph.nodes]
    rows = {key: row for row, key in enumerate(keys)}
    if not rows:
        raise InputError(f"{_GRAPH} has no nodes.")
    directed = graphs[0].is_directed()
    if any(graph.is_directed() != directed for graph in graphs):
        raise InputError("Some graphs are directed and some are not. Convert them to one kind.")
    links = [
        (rows[i, u], rows[i, v], attributes)
        for i, graph in enumerate(graphs)
        for u, v, attributes in graph.edges(data=True)
    ]
    nodes = _by_name(attributes for graph in graphs for _, attributes in graph.nodes(data=True))
    edges = _by_name(attributes for *_, attributes in links)
    wholes = _by_name(graph.graph for graph in graphs) if graph_level is None else {}
    for name in ignore:
        require(name, list(nodes | edges | wholes), "ignore", _GRAPH)
        for attributes in (nodes, edges, wholes):
            attributes.pop(find(name, list(attributes)) or name, None)

    if graph_level is None:
        on_graphs, on_nodes = (find_any(target or _USUAL, list(a)) for a in (wholes, nodes))
        graph_level = collection and bool(on_graphs or not on_nodes)
    own, count = (wholes, len(graphs)) if graph_level else (nodes, len(rows))
    names = [require(name, list(own), "target", _GRAPH) for name in target]
    if not names and (usual := find_any(_USUAL, list(own))):
        names = [usual]
    targets = _frame({name: own.pop(name) for name in dict.fromkeys(names)})
    targets = arrays.without_ignore_index(targets, task)
    masks = {
        part: np.array([bool(flag) for flag in own.pop(name)])
        for part, name in _MASKS.items()
        if name in own
    }
    split = split_from_masks(masks, count, None, _GRAPH)
    if split is None and (name := find("split", list(own)) or "") and not _has_vectors(own[name]):
        parts = _frame({name: own[name]})
        if find_split_column(parts):
            split = split_from_column(parts[name], Origin())
            del own[name]
    # Coordinates are columns, as they are for PyG data, so that one model serves both.
    wide = sorted(name for name in nodes if name != "pos" and _has_vectors(nodes[name]))
    vectors = [m for name in wide if (m := _vectors(name, nodes[name])) is not None]
    columns = _frame({name: values for name, values in nodes.items() if name not in wide})
    matrix = arrays.feature_matrix(np.hstack(vectors), len(rows), _GRAPH) if vectors else None

    weight = None
    if "weight" in edges:
        # networkx itself takes a missing weight as 1.
        values = np.array([1 if value is None else value for value in edges.pop("weight")])
        weight = arrays.weights(values, len(links), "The edge attribute 'weight'")
    pairs = np.array([(u, v) for u, v, _ in links], dtype=np.int64).reshape(-1, 2)
    merged = merge_edges(
        pairs[:, 0], pairs[:, 1], len(rows), directed=directed, weight=weight, columns=_frame(edges)
    )
    return Dataset(
        len(rows),
        merged.index,
        arrays.row_numbers(count) if graph_level or len(graphs) > 1 else _ids(graphs[0]),
        targets=targets,
        node_columns=columns,
        node_matrix=matrix,
        edge_columns=merged.columns,
        edge_weight=merged.weight,
        edge_count=merged.count,
        batch=np.array([i for i, _ in keys], np.int64) if graph_level else None,
        split=split,
        task=task,
        directed=directed,
    )


def _ids(graph: Any) -> pl.Series:
    whole = all(isinstance(node, Integral) and abs(int(node)) < 2**63 for node in graph.nodes)
    return pl.Series("id", [int(node) if whole else str(node) for node in graph.nodes])


def _by_name(items: Iterable[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    items = list(items)
    names = dict.fromkeys(name for item in items for name in item)
    return {str(name): [_plain(item.get(name)) for item in items] for name in names}


def _plain(value: Any) -> Any:
    """numpy's and torch's values as Python's, and NaN as a gap."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and np.isnan(value) else value


def _has_vectors(values: list[Any]) -> bool:
    return any(isinstance(value, list | tuple) for value in values)


def _vectors(name: str, values: list[Any]) -> np.ndarray | None:
    if not _has_vectors(values):
        return None
    gap = [np.nan] * len(next(value for value in values if isinstance(value, list | tuple)))
    try:
        rows = [gap if value is None else value for value in values]
        return np.array(rows, dtype=np.float64).reshape(len(values), -1)
    except (TypeError, ValueError):
        raise InputError(
            f"The attribute {shown(name)} must hold vectors of numbers, all of one length. "
            f"Correct it, or pass ignore={name!r}."
        ) from None


def _frame(attributes: dict[str, list[Any]]) -> pl.DataFrame:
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
