"""A column of each type in each role, and matrices and graphs that are objects in memory."""

import datetime as dt
from decimal import Decimal
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

_N = 24
_DAY, _ZONE = dt.datetime(2024, 1, 13), dt.timezone(dt.timedelta(hours=2))
# Each gives a column's value for a whole number.
_VALUES = {
    "int": lambda i: i * 3,
    "whole float": lambda i: i * 3.0,
    "float": lambda i: i * 1.1 + 0.134,
    "large float": lambda i: i * 1e17 + 0.5e21,
    "bool": lambda i: i % 2 == 0,
    "date": lambda i: (_DAY + dt.timedelta(40 * i)).date(),
    "midnight": lambda i: _DAY + dt.timedelta(40 * i),
    "datetime": lambda i: _DAY + dt.timedelta(hours=31 * i, microseconds=1500 * i),
    "zoned": lambda i: (_DAY + dt.timedelta(hours=31 * i)).replace(tzinfo=_ZONE),
    "time": lambda i: dt.time(i, 30),
    "duration": lambda i: dt.timedelta(seconds=1.5 * i),
    "decimal": lambda i: Decimal(i * 125) / 100,
    "digits": lambda i: f" {i:03} ",
    "comma": lambda i: f"{i},5",
}
_POLARS = {name: (value, None) for name, value in _VALUES.items()} | {
    "float32": (_VALUES["float"], pl.Float32),
    "uint8": (_VALUES["int"], pl.UInt8),
    "category": (lambda i: str(i * 3), pl.Categorical),
    "vector": (lambda i: [i * 0.5, 1.0 - i % 3], None),
    "struct": (lambda i: {"a": i, "b": f"t{i % 2}"}, None),
    "tags": (lambda i: [f"t{i}", "u"], None),
}
_PANDAS = {
    "nan": (_VALUES["int"], None),
    "nullable": (_VALUES["int"], "Int64"),
    "boolean": (_VALUES["bool"], "boolean"),
    "float32": (_VALUES["float"], "float32"),
    "category": (_VALUES["int"], "category"),
    "datetime": (_VALUES["datetime"], "datetime64[ns]"),
    "zoned": (_VALUES["zoned"], None),
    "decimal": (_VALUES["decimal"], object),
    "mixed": (lambda i: [f"{i},5", i + 0.234, i][i % 3], object),
}
_OPTIONS = {
    "input": {"target": "y"},
    "target": {"target": "v"},
    "classes": {"target": "v", "task": "classification"},
    "id": {"target": "y", "id": "v"},
    "split": {"target": "y", "split_by": "v"},
    "group": {"target": "y", "split_by": "group:v"},
    "weight": {"target": "y", "edge_weight": "w"},
}


def _frames(library, value, dtype, role, folder):
    def column(numbers):
        return library.Series([None if i is None else value(i) for i in numbers], dtype=dtype)

    rows = range(_N)
    pairs = [(i, (i * 7 + 1) % _N) for i in rows] + [(0, 1), (1, 0), (1, 8)]
    sources, targets = (list(side) for side in zip(*pairs, strict=True))
    nodes = {"id": list(rows), "y": [i * i % 7 % 2 for i in rows]}
    edges = {"source": sources, "target": targets}
    if role == "id":
        nodes["v"] = column(rows)
        edges = {"source": column(sources), "target": column(targets)}
    elif role in ("split", "group", "weight"):
        nodes["v"], edges["w"] = column(i // 2 for i in rows), column(sources)
    else:
        nodes["v"] = column(None if i == 3 else i % 5 for i in rows)
    if role == "input":
        nodes["v_id"] = column(i % 3 for i in rows)
        edges["e"] = column(None if i == 5 else i % 4 for i in range(len(pairs)))
    return {"nodes": library.DataFrame(nodes), "edges": library.DataFrame(edges), **_OPTIONS[role]}


CASES = {
    f"typed/{library.__name__}/{name}/{role}": partial(_frames, library, value, dtype, role)
    for library, types in ((pl, _POLARS), (pd, _PANDAS))
    for name, (value, dtype) in types.items()
    for role in _OPTIONS
}


def _many_graphs():
    graphs = pl.DataFrame({"graph": np.arange(8.0), "y": np.arange(8) % 2 == 0})
    graphs = graphs.with_columns(heat=pl.col("graph") * 1.5 % 4)
    nodes = pl.DataFrame({"graph": np.arange(24) // 3, "id": np.arange(24.0) % 3})
    edges = pl.DataFrame({"graph": np.arange(16) // 2, "source": 0, "target": [1, 2] * 8})
    return {"graphs": graphs, "nodes": nodes.with_columns(a=pl.col("id") / 3), "edges": edges}


def _in_time(time):
    nodes = pl.DataFrame({"id": range(_N), "y": np.arange(_N) % 2, "t": map(time, range(_N))})
    edges = pl.DataFrame({"source": range(1, _N), "target": 0, "t": map(time, range(1, _N))})
    return {"nodes": nodes, "edges": edges, "target": "y", "split_by": "time:t", "edge_time": "t"}


def _two_node_types():
    people = pl.DataFrame({"id": range(6), "v": np.arange(6) / 4, "y": [True, False] * 3})
    shops = pl.DataFrame({"id": [10.0, 11.0, 12.0], "v": ["1.5", "2", "7"], "y": [1, 0, 1]})
    buys = pl.DataFrame({"source": range(6), "target": [10, 11, 12] * 2, "n": range(6)})
    knows = pl.DataFrame({"from": [0, 1], "to": ["2", "3"], "n": [0.5, 2], "new": [True, False]})
    return {"nodes": {"people": people, "shops": shops}, "edges": {"buys": buys, "knows": knows}}


def _stacked():
    first = pl.DataFrame({"id": range(6), "v": np.float32([0.1, 1, 2] * 2), "y": [0, 1] * 3})
    second = pl.DataFrame({"id": ["a", "b"], "v": ["0.1", "n/a"], "y": [1.0, 0.0]})
    return {"nodes": [first, second], "edges": pl.DataFrame({"source": [0, 1], "target": "a"})}


def _words():
    flags = {f"w{j}": [(i * j) % 11 == 1 for i in range(_N)] for j in range(1, 200)}
    nodes = pl.DataFrame(flags).with_columns(id=np.arange(_N), y=np.arange(_N) % 3)
    return {"nodes": nodes, "edges": pd.DataFrame(np.array([[0, 1, 0.5], [1, 2, 2], [2, 3, 1]]))}


def _as_numbers():
    arguments = _words()
    return arguments | {"nodes": arguments["nodes"].cast({pl.Boolean: pl.Float32})}


def _matrix(layout, dtype, sign=1):
    rows = np.arange(_N)
    dense = np.zeros((_N, _N))
    dense[rows, (rows * 7 + 1) % _N] = sign * (rows % 4 + 1.1)
    nodes = pd.DataFrame({"y": rows % 2, "a": rows % 5 / 3})
    features = sp.csr_array(dense[:, :5])
    return {"path": layout(dense.astype(dtype)), "nodes": nodes, "features": features}


def _networkx(family):
    graph = family()
    for i in range(_N):
        typed = {name: _VALUES[name](i % 5) for name in ("int", "float", "bool", "date")}
        graph.add_node(f"n{i}", y=i % 2, town=["Rome", 7][i % 3 % 2], x=[i % 3, 0.5], **typed)
    for i in [*range(_N), 0]:
        graph.add_edge(f"n{i}", f"n{(i * 7 + 1) % _N}", weight=i + 0.5, way=["a", "b"][i % 2])
    return graph


def _networkx_graphs():
    graphs = [nx.path_graph(2 + i % 3) for i in range(8)]
    for i, graph in enumerate(graphs):
        graph.graph["y"] = i / 3
    return graphs


def _pyg(size, y):
    import torch

    steps = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
    return pytest.importorskip("torch_geometric.data").Data(
        x=torch.arange(2.0 * size).reshape(size, 2) % 5 / 4,
        edge_index=torch.cat([steps, steps.flip(0)], dim=1),
        edge_attr=torch.arange(2.0 * size - 2)[:, None] / 2,
        edge_weight=torch.arange(1.0, size).repeat(2),
        y=torch.tensor(y),
    )


_OBJECTS = {
    "many graphs": lambda: _many_graphs() | {"target": "y"},
    "two node types": lambda: _two_node_types() | {"target": "y"},
    "stacked": lambda: _stacked() | {"target": "y"},
    "boolean words": lambda: _words() | {"target": "y"},
    "float words": lambda: _as_numbers() | {"target": "y"},
    **{f"in time/{n}": partial(_in_time, _VALUES[n]) for n in ("int", "date", "datetime", "zoned")},
    "matrix/dense": lambda: _matrix(np.asarray, np.float64) | {"target": "y"},
    "matrix/float32": lambda: _matrix(sp.csr_array, np.float32) | {"target": "y"},
    "matrix/bool": lambda: _matrix(sp.coo_matrix, bool) | {"target": "y", "directed": True},
    "matrix/negative": lambda: _matrix(sp.csc_array, np.float32, -1) | {"target": "y"},
    "networkx/graph": lambda: {"graph": _networkx(nx.Graph)},
    "networkx/multidigraph": lambda: {"graph": _networkx(nx.MultiDiGraph)},
    "networkx/karate": lambda: {"graph": nx.karate_club_graph(), "target": "club"},
    "networkx/graphs": lambda: {"graph": _networkx_graphs()},
    "pyg/graph": lambda: {"graph": _pyg(9, [0, 1, -1] * 3)},
    "pyg/graphs": lambda: {"graph": [_pyg(2 + i % 3, [[i / 2, i % 3]]) for i in range(8)]},
}
CASES |= {f"objects/{name}": lambda _, build=build: build() for name, build in _OBJECTS.items()}
