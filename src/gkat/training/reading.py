"""Reading new data the way that the training data was read."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from gkat.data import Dataset, Encoder
from gkat.data.names import find, listed
from gkat.errors import InputError
from gkat.io import as_dataset, pyg, read
from gkat.io import networkx as nx
from gkat.io.graph_files import is_matrix
from gkat.io.options import Trained
from gkat.io.relational.node_kinds import named_as
from gkat.io.source import is_frame
from gkat.io.sources import graphs_in


@dataclass(frozen=True)
class Reading:
    """The options of training that the encoder does not hold. Stored: never rename a field."""

    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    unknown_nodes: str = "error"


def read_files(encoder: Encoder, reading: Reading, **options: Any) -> Dataset:
    """`gkat.read` with the options of training, whether or not `options` repeats them."""
    targets = [target.name for target in encoder.targets]
    if others := [name for name in options.pop("target", ()) if not find(name, targets)]:
        raise InputError(
            f"The model predicts {listed(targets)}, not {listed(others)}. Leave out --target."
        )
    if options.pop("directed", False) and not encoder.directed:
        raise InputError("The model was trained on undirected edges. Leave out --directed.")
    options["directed"] = encoder.directed
    # These concern the unread labels.
    for name in ("task", "split", "split_column", "split_by", "edge_time"):
        options.pop(name, None)
    if "nodes" in options:
        options = {"unknown_nodes": reading.unknown_nodes} | options
    if encoder.molecules is None:
        options["ignore"] = [*reading.ignore, *options.get("ignore", ())]
    trained = Trained(
        encoder.id_name,
        targets,
        [column.name for column in encoder.edge_columns],
        encoder.edge_roles,
        encoder.tables,
        encoder.molecules,
    )
    return _unlabelled(read(**options, _trained=trained), targets)


def read_object(encoder: Encoder, reading: Reading, data: Any) -> Dataset:
    """`as_dataset` with the options of training."""
    if isinstance(data, str | os.PathLike) or is_frame(data) or is_matrix(data):
        dataset = read_files(encoder, reading, path=data)
        if dataset.unreadable is not None:  # The caller cannot see why predictions are empty.
            warnings.warn("\n".join(dataset.notes), stacklevel=3)
        return dataset
    targets = [target.name for target in encoder.targets]
    if isinstance(data, Dataset):
        return _unlabelled(named_as(data, encoder.tables), targets)
    graphs, level = graphs_in(data), encoder.graph_level
    if not nx.is_graph(graphs[0]):
        ignore = [name for name in reading.ignore if name in pyg.IGNORABLE]
        # Alone, a graph keeps its `batch` vector.
        return as_dataset(data if graphs[0] is data else graphs, ignore=ignore, graph_level=level)
    on_nodes = list({str(n) for g in graphs for _, values in g.nodes(data=True) for n in values})
    on_edges = list({str(n) for g in graphs for *_, values in g.edges(data=True) for n in values})
    ignore = [name for name in reading.ignore if find(name, on_nodes) or find(name, on_edges)]
    # The attribute behind a target may be a vector, which would otherwise join the features.
    labels = [] if level else [name for name in reading.target if find(name, on_nodes)]
    return _unlabelled(as_dataset(graphs, target=labels, ignore=ignore, graph_level=level), targets)


def _unlabelled(data: Dataset, targets: list[str]) -> Dataset:
    """Without labels, so that no fault in one stops a prediction."""
    columns = data.node_columns
    if not data.graph_level:
        # A reader may take an input with a name such as `label` for the missing target.
        inputs = [column for column in data.targets if not find(column.name, targets)]
        columns = pl.DataFrame([*columns, *(c for c in inputs if c.name not in columns)])
    return replace(data, targets=pl.DataFrame(), node_columns=columns)
