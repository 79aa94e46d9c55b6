"""The two ways in: `read` for files, and `as_dataset` for anything that holds a graph."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from gkat.data.dataset import Dataset, EdgeRoles, Molecules, Task
from gkat.data.names import listed
from gkat.data.origin import shown
from gkat.data.readers import nx, pyg
from gkat.data.readers.molecules import read_molecules
from gkat.data.readers.npz import read_npz
from gkat.data.readers.tables import read_tables
from gkat.data.readers.tu import read_tu
from gkat.data.source import PathLike, existing, table_source
from gkat.errors import InputError

_TEXT = {".csv", ".tsv", ".tab", ".txt", ".smi", ".smiles", ".gz", ".bz2", ".xz"}


def read(
    path: PathLike | None = None,
    *,
    edges: PathLike | None = None,
    nodes: PathLike | None = None,
    features: PathLike | None = None,
    target: str | Sequence[str] = (),
    id: str | None = None,
    smiles: str | None = None,
    inputs: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    directed: bool = False,
    task: Task | None = None,
    split_column: str | None = None,
    split: int | None = None,
    split_by: str | None = None,
    unknown_nodes: str = "error",
    edge_source: str | None = None,
    edge_target: str | None = None,
    edge_weight: str | None = None,
    _trained: EdgeRoles | Molecules | None = None,
) -> Dataset:
    """Read a graph, or a set of graphs, from files.

    Give either `path` or `edges`::

        read("cora.npz")
        read("PROTEINS.zip")
        read("molecules.csv", target="solubility", split_by="scaffold")
        read(edges="transfers.csv", nodes="accounts.csv", target="fraud")

    A table's separator, encoding, decimal mark and header are found unaided, and column names
    match whatever their case. Ids stay as typed. Rows that repeat a pair of nodes become one edge:
    weights add up, other numbers are averaged, and the count is kept as an edge feature.

    Args:
        path: An `.npz` with one graph, a zip or folder of graphs in the TU format, or a table
            with a SMILES in each row, which needs RDKit.
        edges: A table with a row for each edge: its two ends, and any weight and features.
        nodes: A table with a row for each node. Without it, the nodes are those of the edges.
        features: A JSON object from each node's id to a list of its feature ids.
        target: The column or columns to learn. Data to predict on needs none.
        id: The column of `nodes` that the edges refer to, if it does not have a usual name.
            In a table of SMILES, the column that names each row of the predictions.
        smiles: The column of SMILES, if it is not called `smiles`.
        inputs: Columns of a table of SMILES that the model gets besides the molecule.
        ignore: Columns of `nodes` or `edges` to leave out.
        directed: Keep the direction of each edge.
        task: `"classification"` or `"regression"`. By default the targets' values decide.
        split_column: A column that holds `train`, `val` or `test`.
        split: Which of the splits stored in an `.npz` to use, from 0. By default the first.
        split_by: `"scaffold"` keeps molecules with the same ring system in one part of the split.
        unknown_nodes: For an id that `nodes` lacks: `"error"`, `"drop"` its edges, or `"add"` it.
        edge_source: The column of `edges` that an edge runs from, if its name does not say so.
        edge_target: The column of `edges` that an edge runs to.
        edge_weight: The column of `edges` that holds weights, if it is not called `weight`.

    Returns:
        The data as it was given. Its `notes` say what was decided on the caller's behalf.

    Raises:
        InputError: For a file that cannot be read or is ambiguous, naming the line and the cause,
            and for an option that does not apply to the format.
    """
    target, ignore, inputs = _names(target), _names(ignore), _names(inputs)
    _check_task(task)
    if split_by not in (None, "scaffold"):
        raise InputError(f"--split-by takes scaffold, not {shown(split_by)}.")
    if split_by and split_column:
        raise InputError("--split-by and --split-column each give the split. Pass one of them.")
    if unknown_nodes not in ("error", "drop", "add"):
        raise InputError(f"--unknown-nodes is error, drop or add, not {shown(unknown_nodes)}.")
    for_nodes = {
        "--target": target or None,
        "--id": id,
        "--split-column": split_column,
        "--unknown-nodes": None if unknown_nodes == "error" else unknown_nodes,
    }
    for_molecules = {"--smiles": smiles, "--input": inputs or None, "--split-by": split_by}
    if path is None:
        if edges is None:
            raise InputError(
                "No graph was given. Pass an .npz, a TU set or a table of SMILES, "
                "or an edge table with --edges."
            )
        _refuse(for_molecules, "--edges, only to a table of SMILES")
        _refuse({"--split": split}, "tables, whose split is named by --split-column")
        if nodes is None:
            _refuse(for_nodes, "edges alone: it needs a node table, given with --nodes")
        return read_tables(
            table_source(edges, "edges"),
            None if nodes is None else table_source(nodes, "nodes"),
            None if features is None else existing(features),
            target=target,
            id=id,
            ignore=ignore,
            directed=directed,
            task=task,
            split_column=split_column,
            unknown_nodes=unknown_nodes,
            named=EdgeRoles(edge_source, edge_target, edge_weight),
            trained=_trained if isinstance(_trained, EdgeRoles) else EdgeRoles(),
        )

    file = existing(path)
    kind = "folder" if file.is_dir() else file.suffix.lower()
    for_tables = {
        "--edges": edges,
        "--nodes": nodes,
        "--features": features,
        "--edge-source": edge_source,
        "--edge-target": edge_target,
        "--edge-weight": edge_weight,
    }
    if kind not in ("folder", ".zip", ".npz"):
        trained = _trained if isinstance(_trained, Molecules) else None
        if kind not in _TEXT and not (smiles or trained):
            raise InputError(
                f"{file} is not an .npz, a zip or folder in the TU format, or a .csv, .tsv or .smi "
                "of SMILES. Pass tables with --edges and --nodes, or a text table with --smiles."
            )
        others = {
            "--unknown-nodes": for_nodes["--unknown-nodes"],
            "--directed": directed or None,
            "--split": split,
        }
        _refuse(for_tables | others, f"{file}, which is taken for a table of SMILES")
        return read_molecules(
            table_source(file, "molecules"),
            smiles=smiles,
            target=target,
            inputs=inputs,
            id=id,
            ignore=ignore,
            task=task,
            split_column=split_column,
            by_scaffold=split_by is not None,
            trained=trained,
        )
    _refuse(for_molecules, f"{file}, only to a table of SMILES")
    _refuse(for_tables | for_nodes | {"--ignore": ignore or None}, f"{file}, only to tables")
    if kind == ".npz":
        return read_npz(file, directed=directed, task=task, split=split)
    _refuse({"--split": split}, f"{file}: a TU set stores no splits")
    return read_tu(file, directed=directed, task=task)


def as_dataset(
    obj: Any,
    *,
    target: str | Sequence[str] = (),
    task: Task | None = None,
    ignore: str | Sequence[str] = (),
    graph_level: bool | None = None,
) -> Dataset:
    """A `Dataset` from a path, networkx graphs, or PyG's `Data`, `Batch`, data set, list or loader.

    `target` names attributes of networkx nodes or graphs; by default `y`, `label` or `target`.
    `ignore` names their attributes, or PyG's `x`, `pos`, `edge_attr` or `edge_weight`.
    `graph_level` is for prediction: it says what a row of an object is, in place of its labels.
    """
    target, ignore = _names(target), _names(ignore)
    _check_task(task)
    if isinstance(obj, Dataset):
        options = {"target": target or None, "ignore": ignore or None}
        _refuse(options, "data that is read already: pass it to gkat.read")
        return obj if task is None else replace(obj, task=task)
    if isinstance(obj, str | os.PathLike):
        return read(obj, target=target, task=task, ignore=ignore)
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


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))


def _check_task(task: str | None) -> None:
    if task is not None and task not in get_args(Task):
        raise InputError(f"--task is classification or regression, not {shown(task)}.")


def _refuse(options: Mapping[str, object], subject: str) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} does not apply to {subject}.")
