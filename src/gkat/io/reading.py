"""`read`: which reader takes the given files, and which options apply to it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gkat.data.dataset import Dataset, EdgeRoles, TargetKind
from gkat.data.names import find_any, find_endpoints, unused, worded_endpoints
from gkat.data.split_by import SplitBy
from gkat.errors import InputError
from gkat.io.feature_ids import read_feature_ids
from gkat.io.graph_files import is_graph_file, is_matrix, read_graph_file, read_matrix
from gkat.io.node_ids import coverage
from gkat.io.npz import read_npz
from gkat.io.options import Options, Trained, as_names
from gkat.io.relational.assemble import read_tables, read_with_file
from gkat.io.smiles import SMILES, read_molecules
from gkat.io.source import PathLike, Source, existing, is_frame, is_table, table_source
from gkat.io.tables.table import read_table
from gkat.io.tu import read_tu
from gkat.notes import collect_notes

_OF_ROWS = ("--target", "--id", "--ignore", "--split-column", "--split-by")


def read(
    path: Any = None,
    *,
    edges: Any = None,
    nodes: Any = None,
    graphs: Any = None,
    features: Any = None,
    target: str | Sequence[str] = (),
    id: str | Sequence[str] | None = None,
    smiles: str | None = None,
    inputs: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    directed: bool = False,
    task: TargetKind | None = None,
    split_column: str | None = None,
    split: int | None = None,
    split_by: str | None = None,
    unknown_nodes: str = "error",
    edge_source: str | None = None,
    edge_target: str | None = None,
    edge_weight: str | None = None,
    edge_time: str | None = None,
    graph_column: str | None = None,
    _trained: Trained | None = None,
) -> Dataset:
    """Read a graph, or a set of graphs, from files or frames.

    Give either `path` or `edges`::

        read("network.graphml", target="party")
        read("molecules.csv", target="solubility", split_by="scaffold")
        read(edges="transfers.csv", nodes=["accounts.csv", "shops.csv"], target="fraud")

    A table is a text file, Parquet, a workbook (`book.xlsx:Sheet` names a sheet), or a pandas or
    polars frame. Its separator, encoding, decimal mark and header are found unaided, and column
    names match whatever their case. Ids stay as typed. Rows that repeat a pair of nodes become one
    edge: weights add up, other numbers are averaged, and the count is kept as an edge feature.

    Args:
        path: GraphML, GML, Matrix Market, a scipy or numpy adjacency matrix, an `.npz`, a zip or
            folder in the TU format, an edge table, or a table of SMILES, which needs RDKit.
        edges: A table with a row for each edge: its two ends, and any weight and features.
            Several tables come as a list, or as a dict that names them.
        nodes: A table with a row for each node, or several. Without one, the nodes are those of
            the edges. Beside a graph file or a matrix, it adds columns to the nodes.
        graphs: A table with a row for each graph, which holds the targets.
        features: A JSON file from each node's id to a list of its feature ids, or a scipy or numpy
            matrix with a row for each node.
        target: The column or columns to learn. Data to predict on needs none.
        id: The column of `nodes` that the edges refer to, if it does not have a usual name; one for
            each table if need be. In a table of SMILES or a graph file, what names each row.
        smiles: The column of SMILES, if it is not called `smiles`.
        inputs: Columns of a table of SMILES that the model gets besides the molecule.
        ignore: Columns to leave out.
        directed: Keep the direction of each edge.
        task: `"classification"` or `"regression"`. By default the targets' values decide.
        split_column: A column that holds `train`, `val` or `test`.
        split: Which of the splits stored in an `.npz` to use, from 0. By default the first.
        split_by: A column of times, a column of groups that each stay in one part, or
            `"scaffold"`. `"time:COLUMN"` and `"group:COLUMN"` say which a column is.
        unknown_nodes: For an id that `nodes` lacks: `"error"`, `"drop"` its edges, or `"add"` it.
        edge_source: The column of `edges` that an edge runs from, if its name does not say so.
        edge_target: The column of `edges` that an edge runs to.
        edge_weight: The column of `edges` that holds weights, if it is not called `weight`.
        edge_time: For a split by time, the column of `edges` that says when an edge came.
        graph_column: The column that names a node's or an edge's graph, if it is not `graph`.

    Returns:
        The data as it was given. Its `notes` say what was decided on the caller's behalf.

    Raises:
        InputError: For a file that cannot be read or is ambiguous, naming the line and the cause,
            and for an option that does not apply to the format.
    """
    options = Options(
        target=as_names(target),
        id=as_names(id),
        smiles=smiles,
        inputs=as_names(inputs),
        ignore=as_names(ignore),
        directed=directed,
        task=task,
        split_column=split_column,
        split=split,
        split_by=None if split_by is None else SplitBy.parse(split_by),
        unknown_nodes=unknown_nodes,
        edge_roles=EdgeRoles(edge_source, edge_target, edge_weight),
        edge_time=edge_time,
        graph_column=graph_column,
        trained=_trained,
    )
    beside = {"--nodes": nodes, "--graphs": graphs, "--features": features}
    beside = {flag: given for flag, given in beside.items() if given is not None}
    with collect_notes() as notes:
        data = _read(path, edges, beside, options)
    return replace(data, note_records=tuple(notes))


def _read(path: Any, edges: Any, beside: Mapping[str, Any], options: Options) -> Dataset:
    if path is None and edges is None:
        raise InputError(
            "No graph was given. Pass a graph file or a table of SMILES, "
            "or an edge table with --edges."
        )
    if path is not None and edges is not None:
        name = path if _is_path(path) else "a graph that is given already"
        raise InputError(f"--edges does not apply to {name}. Repeat --edges for several tables.")
    given = edges if path is None else path
    if is_matrix(given) or (_is_path(given) and is_graph_file(Path(given))):
        return _graph_file(given, beside, options)
    if path is not None and _is_archive(path):
        return _archive(existing(path), beside, options)
    if (
        path is not None
        and not beside
        and _holds_molecules(source := _lone(path, options), options)
    ):
        options.allow([*_OF_ROWS, "--smiles", "--input"], f"{source}, taken for a table of SMILES")
        return read_molecules(source, options)
    return _tables(given, beside, options)


def _tables(edges: Any, beside: Mapping[str, Any], options: Options) -> Dataset:
    nodes, graphs = _named(beside.get("--nodes"), "nodes"), beside.get("--graphs")
    options.refuse(["--smiles", "--input"], "the tables of a graph, only to a table of SMILES")
    options.refuse(["--split"], "tables, whose split is named by --split-column")
    if graphs is None and options.trained is None:
        options.refuse(["--graph-column"], "one graph: pass the table of graphs with --graphs")
    if not nodes and graphs is None:
        flags = ["--target", "--id", "--split-column", "--unknown-nodes"]
        options.refuse(flags, "edges alone: it needs a node table, given with --nodes")
    if not (links := _named(edges, "edges")):
        raise InputError("The list of edge tables is empty.")
    graphs = None if graphs is None else table_source(graphs, "graphs")
    return read_tables(links, nodes, graphs, _features(beside), options)


def _graph_file(given: Any, beside: Mapping[str, Any], options: Options) -> Dataset:
    name = str(given) if _is_path(given) else "a matrix"
    flags = ["--directed", "--unknown-nodes", "--edge-weight", "--edge-time"]
    options.allow([*_OF_ROWS, *flags], name)
    if "--graphs" in beside:
        raise InputError(f"--graphs does not apply to {name}, only to tables.")
    file = read_matrix(given) if is_matrix(given) else read_graph_file(existing(given))
    numbered = is_matrix(given) or bool({".mtx", ".mm"} & set(Path(name.lower()).suffixes))
    nodes = _named(beside.get("--nodes"), "nodes")
    return read_with_file(file, numbered, nodes, _features(beside), options)


def _archive(file: Path, beside: Mapping[str, Any], options: Options) -> Dataset:
    for flag in beside:
        raise InputError(f"{flag} does not apply to {file}, only to tables and graph files.")
    options = replace(options, ignore=()) if options.trained else options
    options.allow(["--directed", "--split"], f"{file}, only to tables")
    if file.suffix.lower() == ".npz":
        return read_npz(file, directed=options.directed, task=options.task, split=options.split)
    options.refuse(["--split"], f"{file}: a TU set stores no splits")
    return read_tu(file, directed=options.directed, task=options.task)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_archive(given: Any) -> bool:
    if not _is_path(given):
        return False
    path = Path(given).expanduser()
    holds_files = path.suffix.lower() == ".zip" or os.path.isdir(path)  # noqa: PTH112
    return path.suffix.lower() == ".npz" or (holds_files and not is_table(path))


def _lone(given: Any, options: Options) -> Source:
    source = table_source(given, "molecules")
    if source.path and not (is_table(source.path) or options.smiles or options.trained):
        raise InputError(
            f"{source} is not GraphML, GML, Matrix Market, an .npz, a TU set or a table, to judge "
            "by its name. Pass tables with --edges and --nodes, or name a column with --smiles."
        )
    return source


def _holds_molecules(source: Source, options: Options) -> bool:
    """A lone table is one of SMILES, unless it plainly lists edges."""
    if options.trained is not None and (options.trained.molecules or options.trained.edge_roles):
        return options.trained.molecules is not None
    if options.smiles or options.edge_roles != EdgeRoles():
        return options.smiles is not None

    def names_ends(cells: Sequence[str]) -> bool:
        return bool(find_endpoints(cells) or worded_endpoints(cells))

    try:
        with collect_notes():
            table = read_table(source, lambda row: names_ends(row) or bool(find_any(SMILES, row)))
    except InputError:
        return True
    frame = table.frame.head(100_000)
    if table.has_header:
        return find_any(SMILES, frame.columns) is not None
    return frame.width < 2 or coverage(frame.to_series(0), frame.to_series(1).drop_nulls()) == 0


def _named(given: Any, role: str) -> dict[str, Source]:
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


def _features(beside: Mapping[str, Any]) -> Any:
    given: PathLike | None = beside.get("--features")
    return given if given is None or is_matrix(given) else read_feature_ids(existing(given))
