"""Anything that holds a graph, as a `Dataset`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gkat.data.dataset import Dataset, TargetKind
from gkat.data.names import listed
from gkat.errors import InputError
from gkat.io import networkx as nx
from gkat.io import pyg
from gkat.io.graph_files import is_matrix
from gkat.io.options import as_names, check_task
from gkat.io.reading import read
from gkat.io.source import is_frame
from gkat.notes import collect_notes


def as_dataset(
    obj: Any,
    *,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    graph_level: bool | None = None,
) -> Dataset:
    """A `Dataset` from a path, a frame, networkx graphs, or PyG's graphs, data set or loader.

    `target` names attributes of networkx nodes or graphs; by default `y`, `label` or `target`.
    `ignore` names their attributes, or PyG's `x`, `pos`, `edge_attr` or `edge_weight`.
    `graph_level` is for prediction: it says what a row of an object is, in place of its labels.
    """
    target, ignore = as_names(target), as_names(ignore)
    check_task(task)
    if isinstance(obj, Dataset):
        options = {"target": target or None, "ignore": ignore or None}
        _refuse(options, "data that is read already: pass it to gkat.read")
        return obj if task is None else replace(obj, task=task)
    if isinstance(obj, str | os.PathLike) or is_frame(obj) or is_matrix(obj):
        return read(obj, target=target, task=task, ignore=ignore)
    with collect_notes() as notes:
        data = _read_graphs(obj, target, task, ignore, graph_level)
    return replace(data, note_records=tuple(notes))


def _read_graphs(
    obj: Any,
    target: tuple[str, ...],
    task: TargetKind | None,
    ignore: tuple[str, ...],
    graph_level: bool | None,
) -> Dataset:
    graphs = graphs_in(obj)
    collection = graphs[0] is not obj
    if nx.is_graph(graphs[0]):
        return nx.read_networkx(
            graphs,
            collection=collection,
            target=target,
            task=task,
            ignore=ignore,
            graph_level=graph_level,
        )
    _refuse({"target": None if target in ((), ("y",)) else target}, "PyG data, whose target is y")
    if unknown := [name for name in ignore if name not in pyg.IGNORABLE]:
        raise InputError(
            f"ignore takes {listed(pyg.IGNORABLE)} for PyG data, not {listed(unknown)}."
        )
    return pyg.read_pyg(
        graphs, collection=collection, task=task, ignore=ignore, graph_level=graph_level
    )


def graphs_in(obj: Any) -> list[Any]:
    """The graphs that an object is or holds: one or more, all networkx's or all PyG's."""
    graphs = [obj]
    alone = nx.is_graph(obj) or hasattr(obj, "edge_types") or pyg.is_graph(obj)
    if not alone and (isinstance(obj, Iterable) or hasattr(obj, "indices")):
        graphs = pyg.unpack(obj)
    if not graphs:
        raise InputError("The data holds no graphs.")
    if hasattr(graphs[0], "edge_types"):
        raise InputError("A graph with several node types must first go through to_homogeneous().")
    is_graph = nx.is_graph if nx.is_graph(graphs[0]) else pyg.is_graph
    if strangers := [graph for graph in graphs if not is_graph(graph)]:
        inside = "" if strangers[0] is obj else f" of {type(strangers[0]).__name__}"
        raise InputError(
            f"A {type(obj).__name__}{inside} cannot be read as a graph. Pass what gkat.read gives, "
            "a path, a PyG Batch or data set, or a PyG or networkx graph or a list of either kind."
        )
    return graphs


def _refuse(options: Mapping[str, object], subject: str) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} does not apply to {subject}.")
