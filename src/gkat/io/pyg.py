"""PyG's `Data`, `Batch` and data sets, known by their attributes so that PyG is never imported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array, issparse, vstack

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable, Merged
from gkat.data.nearest import nearest_edges
from gkat.data.schema import KnnSpec, Schema
from gkat.data.splits import MASKS, split_from_masks
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.io.pyg_attributes import beside, names_of, sort_out
from gkat.notes import note
from gkat.words import listed

_IGNORABLE = ("x", "pos", "edge_attr", "edge_weight")
_USUAL = (*_IGNORABLE, "edge_index", "y", *MASKS.values())


def is_graph(obj: object) -> bool:
    # A data set also answers `edge_index`, with those of all its graphs run together.
    return hasattr(obj, "edge_index") and not hasattr(obj, "indices")


def unpack(obj: Any) -> list[Any]:
    """The members of a data set, list or loader, with any batches among them taken apart."""
    if hasattr(obj, "dataset") and hasattr(obj, "sampler"):
        # Running the loader would shuffle the rows, and draw from torch's global generator.
        whole = type(obj.sampler).__name__ in ("SequentialSampler", "RandomSampler")
        if not (whole and obj.batch_size and len(obj.sampler) == len(obj.dataset)):
            raise InputError(
                f"This {type(obj).__name__} samples from its data. Pass the data set itself, or "
                "the part of it that you mean: gkat makes its own batches."
            )
        obj = obj.dataset
    return [
        graph
        for item in obj
        for graph in (item.to_data_list() if hasattr(item, "to_data_list") else [item])
    ]


def read(
    graphs: Sequence[Any], collection: bool, options: Options, schema: Schema | None
) -> Dataset:
    """Join graphs into one. The shape of `y` says whether rows are nodes or graphs.

    Without `y`, they are graphs if the caller gave a `collection` or a `Batch`. A schema knows
    which they are; given one, `y` and the masks are not read.
    """
    extra = names_of(graphs, _USUAL)
    if options.target != ("y",) and not set(options.target) <= set(extra):
        others = f", or one of its attributes {listed(extra)}" if extra else ""
        raise InputError(f"target does not apply to PyG data, whose target is y{others}.")
    if unknown := [name for name in options.ignore if name not in (*_IGNORABLE, *extra)]:
        known = listed([*_IGNORABLE, *extra])
        raise InputError(f"ignore takes {known} for PyG data, not {listed(unknown)}.")
    ignore: Sequence[str] = options.ignore
    if schema is not None:
        ignore = [*schema.ignore, "y", *MASKS.values()]

    def gather(name: str) -> list[Any] | None:
        values = [None if name in ignore else as_array(getattr(g, name, None)) for g in graphs]
        lacking = [i for i, value in enumerate(values) if value is None]
        if lacking and len(lacking) < len(values):
            raise InputError(f"Graph {lacking[0]} has no {name}, but other graphs have.")
        return None if lacking else values

    sizes = [int(graph.num_nodes or 0) for graph in graphs]
    num_nodes, starts = sum(sizes), np.cumsum([0, *sizes[:-1]])
    if num_nodes == 0:
        raise InputError("The data has no nodes. Set x or num_nodes.")
    places = None
    if (indices := gather("edge_index")) is None:
        if schema and not schema.knn:
            raise InputError("The data has no edge_index. Set it, as a [2, E] tensor.")
        places, indices = _places(graphs, options, num_nodes), [np.zeros((2, 0), int)] * len(sizes)
    else:
        options.refuse(["--knn", "--knn-k"], "PyG data that has an edge_index")
    names = (f"edge_index of graph {i}" if collection else "edge_index" for i in range(len(sizes)))
    checked = map(arrays.endpoints, indices, sizes, names)
    shifted = [pairs + at for pairs, at in zip(checked, starts, strict=True)]
    source, target = np.hstack(shifted)
    counts = sizes, [pairs.shape[1] for pairs in shifted]
    more = sort_out(graphs, [name for name in extra if name not in ignore], counts, as_array)
    batch, num_graphs = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    if not collection and (packed := gather("batch")) is not None:
        batch, collection = packed[0].astype(np.int64), True
        if batch.shape != (num_nodes,) or batch[0] < 0 or (np.diff(batch) < 0).any():
            raise InputError("batch must hold the graph of each node, in ascending order.")
        if len(bad := np.flatnonzero(batch[source] != batch[target])):
            raise InputError(f"Edge {bad[0]} joins two graphs of the batch.")
        num_graphs = int(getattr(graphs[0], "num_graphs", batch[-1] + 1))

    per_graph = collection if schema is None else schema.target.table == "graph"
    targets = pl.DataFrame()
    # `io.pairs` takes the targets of edges from their columns.
    of_edges = {name: more.edges.pop(name) for name in options.target if name in more.edges}
    if options.target not in ((), ("y",)):
        targets, per_graph = (
            more.take_targets([n for n in options.target if n not in of_edges]),
            False,
        )
        targets = arrays.without_ignore_index(targets, options.task)
        more.others += ["y"] if gather("y") else []
    elif (ys := gather("y")) is not None:
        ys = [np.atleast_1d(y) for y in ys]
        y, lengths = _join(ys, "y"), [len(y) for y in ys]
        # A `Batch` remembers how much of y came from each graph.
        if "y" in (slices := getattr(graphs[0], "_slice_dict", None) or {}) and len(ys) == 1:
            lengths, sizes = np.diff(slices["y"]).tolist(), np.bincount(batch).tolist()
        per_node = lengths == sizes and not (collection and num_nodes == num_graphs)
        per_graph = not per_node and (collection or len(y) == 1)
        # A graph's several targets may come as one flat vector.
        if per_graph and y.ndim == 1 and len(set(lengths)) == 1 and len(y) % num_graphs == 0:
            y = y.reshape(num_graphs, -1)
        targets = arrays.label_columns(y, num_graphs if per_graph else num_nodes, options.task, "y")
    rows = num_graphs if per_graph else num_nodes

    matrix = weight = None
    if (xs := gather("x")) is not None:
        matrix = arrays.feature_matrix(x := _join(xs, "x"), num_nodes, "x")
        if schema is None:
            arrays.note_codes(x, "x")
    # As columns, which a model that was trained without them passes over.
    positions = _columns(gather("pos"), "pos", num_nodes, "nodes")
    if positions.width:
        note("The coordinates in pos are inputs. Pass ignore='pos' to leave them out.")
    if (values := gather("edge_weight")) is not None:
        weight = arrays.weights(_join(values, "edge_weight"), len(source), "edge_weight")
    elif "edge_weight" not in ignore:
        weight = more.take_weight()
    columns = _columns(attrs := gather("edge_attr"), "edge_attr", len(source), "edges")
    if schema is None:
        if attrs is not None:
            arrays.note_codes(_join(attrs, "edge_attr"), "edge_attr")
        more.choose(options.inputs, has_x=xs is not None, has_edge_attr=attrs is not None)
    positions, columns = beside(positions, more.nodes), beside(columns, more.edges | of_edges)
    # Each direction keeps its own features, as it does in PyG.
    edges = Edges([EdgeTable(np.stack([source, target]).astype(np.int32), weight, columns)])
    ids, spec = row_numbers(num_nodes), None
    if places is not None:
        spec = KnnSpec([f"pos_{i}" for i in range(places.shape[1])], False, options.neighbours)
        spec = replace(spec, neighbours=schema.knn.neighbours) if schema and schema.knn else spec
        edges = nearest_edges(places, ids, spec, batch)
        note(f"With no edge_index, each node is linked to its {spec.neighbours} nearest in pos.")
    masks = {
        part: _join([np.atleast_1d(mask) for mask in values], name)
        for part, name in MASKS.items()
        if (values := gather(name)) is not None
    }
    return Dataset.of(
        replace(
            options, directed=options.directed or not _symmetric(edges.merged, num_nodes)
        ).schema(knn=spec),
        NodeTable(ids, positions, matrix=matrix, places=places),
        edges,
        GraphTable(row_numbers(rows), batch) if per_graph else None,
        targets=targets,
        split=split_from_masks(masks, rows, options.split, "The data"),
    )


def _places(graphs: Sequence[Any], options: Options, num_nodes: int) -> np.ndarray:
    """Also if `pos` is ignored, which only keeps it from being an input."""
    if options.knn not in ((), ("pos",)):
        raise InputError(f"knn takes 'pos' for PyG data, not {listed(options.knn)}.")
    parts = [as_array(getattr(graph, "pos", None)) for graph in graphs]
    if any(part is None for part in parts):
        raise InputError(
            "The data has no edge_index. Set it, as a [2, E] tensor, or else give it pos."
        )
    places = _columns(parts, "pos", num_nodes, "nodes").to_numpy()
    return np.where(np.isfinite(places), places, np.nan)


def as_array(value: Any) -> np.ndarray | csr_array | None:
    if value is None or issparse(value):
        return value
    if not hasattr(value, "detach"):
        return np.asarray(value)
    value = value.detach().cpu()
    if value.is_floating_point() and value.element_size() < 4:
        value = value.float()
    if "sparse" in str(value.layout):
        value = value.to_sparse_coo().coalesce()
        entries = value.values().numpy(), tuple(value.indices().numpy())
        return csr_array(coo_array(entries, shape=tuple(value.shape)))
    return value.numpy()


def _join(parts: list[Any], name: str) -> Any:
    # A graph without edges often has features of the shape [0] and not [0, F].
    parts = [part for part in parts if part.shape[:1] != (0,)] or parts[:1]
    if len({part.shape[1:] for part in parts}) > 1 or any(part.ndim == 0 for part in parts):
        raise InputError(f"{name} must have rows of the same width in every graph.")
    if any(map(issparse, parts)):
        return vstack([csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def _columns(parts: list[Any] | None, name: str, rows: int, noun: str) -> pl.DataFrame:
    if parts is None:
        return pl.DataFrame()
    values = arrays.numeric(_join(parts, name), name)
    if values.ndim > 2 or values.shape[0] != rows:
        raise InputError(f"{name} needs a row for each of {rows} {noun}, not {values.shape}.")
    return arrays.named_columns(values.astype(np.float64), name)


def _symmetric(edges: Merged, num_nodes: int) -> bool:
    source, target = edges.index
    mirror = np.argsort(target * num_nodes + source)
    if not np.array_equal(edges.index[::-1, mirror], edges.index):
        return False
    return edges.weight is None or np.allclose(edges.weight[mirror], edges.weight, atol=0)
