"""PyG's `HeteroData`, read as a table for each node type and one for each relation would be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from gkat.data.dataset import UNUSED, Dataset, NodeTable
from gkat.data.schema import NODE_TABLE, NodeSpec, Schema
from gkat.data.splits import MASKS, split_from_masks
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.io.pyg import as_array
from gkat.io.pyg_relations import EDGE_INPUTS, Store, edge_indices, read_relations
from gkat.notes import note
from gkat.words import counted, listed, shown

_WIDE = 64  # A narrower `x` becomes columns, each with its own scale and importance.
_OF_NODES = ("x", "y", *MASKS.values())
_BOOKKEEPING = ("num_nodes", "edge_index", "batch", "ptr")


def is_graph(obj: object) -> bool:
    # A data set passes on the attributes of its graphs.
    return not hasattr(obj, "indices") and hasattr(obj, "node_items") and hasattr(obj, "edge_items")


def read(graphs: Sequence[Any], options: Options, schema: Schema | None) -> Dataset:
    """Each type's nodes are numbered from 0. Given a schema, `y` and the masks are not read."""
    if len(graphs) > 1:
        raise InputError(
            f"One HeteroData is read at a time, and this is {len(graphs):,} graphs. Join them with "
            "Batch.from_data_list, or for a label on each graph pass each through to_homogeneous()."
        )
    options.refuse(["--edges"], "HeteroData")
    options.allow(["--target", "--ignore", "--directed", "--split"], "HeteroData")
    if schema is not None and not schema.edges:
        raise InputError("The model was trained on a graph without types. Pass data of that kind.")
    stores, relations = dict(graphs[0].node_items()), dict(graphs[0].edge_items())
    stores |= {name: {} for key in relations for name in key[::2] if name not in stores}
    ignore = schema.ignore if schema else options.ignore
    _check_ignored(options.ignore, stores)
    indices = edge_indices(relations)
    sizes = {name: _size(name, store, indices) for name, store in stores.items()}
    if not sum(sizes.values()):
        raise InputError("The HeteroData has no nodes. Give a node type x or num_nodes.")
    if schema and (unseen := [name for name in sizes if sizes[name] and name not in schema.nodes]):
        raise InputError(
            f"The model knows the node types {listed(list(schema.nodes))}, not {listed(unseen)}. "
            "Remove those from the data, or train again."
        )
    starts = np.cumsum([0, *sizes.values()]).tolist()
    rows = {name: range(*starts[i : i + 2]) for i, name in enumerate(sizes)}
    xs = {
        name: _features(name, store, sizes[name])
        for name, store in stores.items()
        if not {"x", f"{name}.x"} & set(ignore)
    }
    nodes, specs = _nodes(xs, rows, schema)
    edges, of_edges = read_relations(relations, indices, rows, options, schema)
    fields = {} if schema else _labels(stores, rows, options, edges.tables)
    if schema is None:
        _note_unused(stores, relations, options.target)
    read_as = replace(options, directed=not edges.both_ways, ignore=tuple(ignore))
    return Dataset.of(read_as.schema(nodes=specs, edges=of_edges), nodes, edges, **fields)


def _check_ignored(ignore: Sequence[str], stores: Mapping[str, Store]) -> None:
    known = ["x", *(f"{name}.x" for name, store in stores.items() if "x" in store), *EDGE_INPUTS]
    if unknown := [name for name in ignore if name not in known]:
        raise InputError(f"ignore takes {listed(known)} for this data, not {listed(unknown)}.")


def _size(name: str, store: Store, indices: Mapping[tuple[str, str, str], np.ndarray]) -> int:
    if store.get("num_nodes") is not None:
        return int(store["num_nodes"])
    for shape in (np.shape(store.get(key, 0)) for key in ("x", "y")):
        if shape:
            return int(shape[0])
    named = [
        side[np.isfinite(side)].max(initial=-1)
        for key, index in indices.items()
        for own, side in zip(key[::2], index, strict=True)
        if own == name
    ]
    if size := int(max(named, default=-1)) + 1:
        note(f"{shown(name)} has no x or num_nodes, so it has the {size:,} nodes that edges imply.")
    return size


def _features(name: str, store: Store, size: int) -> Any:
    if (x := as_array(store.get("x"))) is None:
        return None
    return arrays.feature_matrix(x, size, f"x of {shown(name)}")


def _nodes(
    xs: Mapping[str, Any], rows: Mapping[str, range], schema: Schema | None
) -> tuple[NodeTable, dict[str, NodeSpec]]:
    """The wide features lie side by side in one matrix, by the names of their types."""
    total, names = sum(map(len, rows.values())), list(schema.nodes if schema else rows)
    specs, columns, blocks = {}, [], {}
    for name in names:
        x, own = xs.get(name), rows.get(name, range(0))
        specs[name] = schema.nodes[name] if schema else _spec(name, x)
        if schema:
            x = _as_trained(name, x, len(own), specs[name])
        if x is not None and x.shape[1] >= _WIDE:
            blocks[name] = x, own
        elif x is not None:
            if schema is None:
                arrays.note_codes(_dense(x), f"x of {shown(name)}")
            stem = f"{name}.x" if len(names) > 1 else "x"
            columns += _padded(arrays.named_columns(_dense(x), stem), own, total)
    sparse = any("sparse x" in specs[name].columns[-1] for name in blocks)
    matrix = _joined([blocks[name] for name in sorted(blocks)], total, sparse) if blocks else None
    ids = pl.Series("id", np.concatenate([np.arange(len(own)) for own in rows.values()]))
    types = None
    if len(names) > 1:
        owner = np.repeat(np.arange(len(rows)), list(map(len, rows.values())))
        columns.append(types := pl.Series(NODE_TABLE, list(rows)).gather(owner))
    table = NodeTable(ids.cast(pl.String), pl.DataFrame(columns), matrix=matrix, types=types)
    return table, specs


def _spec(name: str, x: Any) -> NodeSpec:
    """A wide `x` stands as one column, whose name holds what prediction has to find again."""
    if x is None:
        columns = []
    elif x.shape[1] < _WIDE:
        columns = arrays.named_columns(np.zeros((0, x.shape[1])), "x").columns
    else:
        columns = [f"{x.shape[1]} columns of {'sparse' if issparse(x) else 'dense'} x"]
    return NodeSpec([f"{name}_id", *columns], f"{name}_id")


def _as_trained(name: str, x: Any, size: int, spec: NodeSpec) -> Any:
    columns = [column for column in spec.columns if column != spec.id]
    wide = bool(columns) and columns[0].endswith((" of sparse x", " of dense x"))
    width = int(columns[0].split()[0]) if wide else len(columns)
    if not (width and size):
        return np.zeros((0, width), np.float32) if width else None
    if (has := 0 if x is None else x.shape[1]) != width:
        raise InputError(
            f"The model takes {counted(width, 'feature')} for a node of type {shown(name)}, but "
            f"its x has {has or 'none'}. Give it the features that training had."
        )
    return x


def _joined(blocks: Sequence[tuple[Any, range]], total: int, sparse: bool) -> Any:
    starts = np.cumsum([0, *(x.shape[1] for x, _ in blocks)])
    if not sparse:  # Missing outside its type, a column is standardised over that type alone.
        matrix = np.full((total, starts[-1]), np.nan, np.float32)
        for (x, own), first in zip(blocks, starts, strict=False):
            matrix[own.start : own.stop, first : first + x.shape[1]] = _dense(x)
        return matrix
    parts = []
    for (x, own), first in zip(blocks, starts, strict=False):
        entries = csr_array(x if issparse(x) else np.nan_to_num(x)).tocoo()
        parts.append((entries.data, entries.row + own.start, entries.col + first))
    values, row, col = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (row, col)), (total, starts[-1]))


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if issparse(x) else x


def _padded(frame: pl.DataFrame, own: range, total: int) -> list[pl.Series]:
    return [pl.concat([c.clear(own.start), c, c.clear(total - own.stop)]) for c in frame]


def _labels(
    stores: Mapping[str, Store], rows: Mapping[str, range], options: Options, tables: Sequence[Any]
) -> dict[str, Any]:
    """The targets and the split, unless those are of edges."""
    of_edges = {name for table in tables for name in table.columns.columns}
    if options.task == "links" or (options.target and set(options.target) <= of_edges):
        return {}
    if (chosen := _labelled(stores, options.target)) is None:
        return {}
    (name, key), total = chosen, sum(map(len, rows.values()))
    store, own = stores[name], rows[name]
    y: Any = as_array(store[key])
    targets = arrays.label_columns(_dense(y), len(own), options.task, f"{key} of {shown(name)}")
    masks: Any = {part: as_array(store[mask]) for part, mask in MASKS.items() if mask in store}
    split = split_from_masks(masks, len(own), options.split, f"The node type {shown(name)}")
    if split is not None:
        split = np.pad(split, (own.start, total - own.stop), constant_values=UNUSED)
    return {"targets": pl.DataFrame(_padded(targets, own, total)), "split": split}


def _labelled(stores: Mapping[str, Store], target: Sequence[str]) -> tuple[str, str] | None:
    """The node type and the attribute that hold the labels. Among several, the masks decide."""
    offered = {
        f"{name}.{key}": (name, key)
        for name, store in stores.items()
        for key in store
        if key not in ("x", *MASKS.values(), *_BOOKKEEPING)
    }
    wanted = target[0] if target else "y"
    fits = {
        full: (name, key)
        for full, (name, key) in offered.items()
        if wanted in (full, key) or (wanted, key) == (name, "y")
    }
    if len(target) > 1 or (target and not fits):
        raise InputError(
            f"target takes one of {listed(list(offered)) or 'the attributes'} for this data, not "
            f"{listed(target)}. Several targets are the columns of one y."
        )
    masked = [own for own in fits.values() if "train_mask" in stores[own[0]]]
    if len(fits) > 1 and len(masked) != 1:
        raise InputError(
            f"Several node types have labels: {listed(list(fits))}. Name one with target."
        )
    return next(iter(masked or fits.values()), None)


def _note_unused(
    stores: Mapping[str, Store], relations: Mapping[Any, Store], target: Sequence[str]
) -> None:
    owners = [*stores.items(), *((key[1], store) for key, store in relations.items())]
    used = {*_OF_NODES, *EDGE_INPUTS, *_BOOKKEEPING, *target}
    spare = (f"{name}.{key}" for name, store in owners for key in store if key not in used)
    if names := [name for name in dict.fromkeys(spare) if name not in used]:
        note(f"Not used: {listed(names)}. The inputs are x, edge_attr and edge_weight.")
