"""networkx graphs, and PyG's graphs, data sets and loaders."""

from collections.abc import Iterable
from typing import Any

from gkat.data.dataset import Dataset
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io import networkx, pyg
from gkat.io.options import Options


def read(options: Options, schema: Schema | None) -> Dataset:
    obj, graphs = options.path, [options.path]
    alone = networkx.is_graph(obj) or hasattr(obj, "edge_types") or pyg.is_graph(obj)
    if not alone and (isinstance(obj, Iterable) or hasattr(obj, "indices")):
        graphs = pyg.unpack(obj)
    if not graphs:
        raise InputError("The data holds no graphs.")
    if hasattr(graphs[0], "edge_types"):
        raise InputError("A graph with several node types must first go through to_homogeneous().")
    library: Any = networkx if networkx.is_graph(graphs[0]) else pyg
    if strangers := [graph for graph in graphs if not library.is_graph(graph)]:
        inside = "" if strangers[0] is obj else f" of {type(strangers[0]).__name__}"
        raise InputError(
            f"A {type(obj).__name__}{inside} cannot be read as a graph. Pass what gkat.read gives, "
            "a path, a PyG Batch or data set, or a PyG or networkx graph or a list of either kind."
        )
    return library.read(graphs, graphs[0] is not obj, options, schema)
