"""How the data was read, as plain JSON values: what `gkat inspect` prints and the report shows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gkat.data import memmap
from gkat.data.column_facts import column_entry, contents, reasons_in
from gkat.data.dataset import PARTS, Dataset
from gkat.data.memmap import chunks
from gkat.data.pairs import LINKS
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.preprocessing.bounds import split_bounds
from gkat.data.preprocessing.choose import Chooser, parse_column
from gkat.data.preprocessing.columns import Column
from gkat.data.preprocessing.encoder import Encoder
from gkat.data.preprocessing.matrices import Flags
from gkat.data.preprocessing.targets import Target, describe_target
from gkat.data.schema import NODE_TABLE
from gkat.data.temporal.encoder import TableEncoder, encode_tables
from gkat.data.temporal.summary import describe_in_time, fit_all_rows
from gkat.data.warnings import find_warnings
from gkat.errors import InputError
from gkat.notes import Note, collect_notes

Summary = dict[str, Any]


def summarise(data: Dataset, seed: int) -> Summary:
    """What training with this seed would make of the data.

    A cell that cannot be read raises, as in training. Data that reads well but cannot be learnt
    from, such as a single row, gets a warning.
    """
    try:
        with collect_notes() as notes:
            encoder, split = Encoder.fit(data, seed)
            encode_tables(encoder.tables, data)  # Fitting read only the training period.
    except InputError as error:
        obstacle = f"Training would stop: {error}"
    else:
        return summarise_fitted(data, encoder, split, notes)
    data = _with_flags(data, Flags.fit(data.nodes))
    with collect_notes() as notes:
        targets = try_targets(data)
        inputs = {chooser.table: chooser.choose_all() for chooser in Chooser.for_tables(data, {})}
        tables = fit_all_rows(data)
    rest = {
        "inputs": None,
        "targets": [describe(data, target, None) for target in targets],
        "possible_targets": [] if data.targets.width else possible_targets(data),
        "split": None,
    }
    if not data.targets.width:
        advice = " Name it with --target." if rest["possible_targets"] else ""
        obstacle = f"There is no target, and training needs one.{advice}"
    facts = _facts(data, inputs, tables, None, notes)
    return _summary(data, facts, rest, notes, [obstacle, *find_warnings(data)])


def summarise_fitted(
    data: Dataset, encoder: Encoder, split: np.ndarray, notes: Sequence[Note]
) -> Summary:
    """From what `Encoder.fit` returned, and the notes that it made."""
    data = _with_flags(data, encoder.matrix)
    inputs = {
        "node": encoder.node_columns,
        "edge": encoder.edge_columns,
        "graph": encoder.graph_columns,
    }
    widths = {"node": encoder.node_width, "edge": encoder.edge_width}
    sizes = {name: int((split == part).sum()) for name, part in PARTS.items()}
    rest = {
        "inputs": None if data.examples else widths,
        "targets": [describe(data, target, split) for target in encoder.targets],
        "possible_targets": [],
        "split": {**sizes, "unused": len(split) - sum(sizes.values())},
    }
    facts = _facts(data, inputs, encoder.tables, split, notes)
    return _summary(data, facts, rest, notes, find_warnings(data, encoder.targets, split))


def _with_flags(data: Dataset, matrix: object) -> Dataset:
    """Columns that the model takes as one matrix are shown as one."""
    if not isinstance(matrix, Flags):
        return data
    others = matrix.taken_from(data).nodes
    return replace(data, nodes=replace(others, matrix=matrix.encode(data.nodes)))


def _facts(
    data: Dataset,
    inputs: Mapping[str, Sequence[Column]],
    tables: Sequence[TableEncoder],
    split: np.ndarray | None,
    notes: Sequence[Note],
) -> Summary:
    """Of a graph, or of tables in time."""
    if data.examples:
        return describe_in_time(data, inputs["node"], tables, split, notes)
    columns = describe_columns(data, inputs, notes)
    return {**describe_shape(data), "columns": columns, "matrices": list(describe_matrices(data))}


def _summary(
    data: Dataset, facts: Summary, rest: Summary, notes: Sequence[Note], warnings: list[str]
) -> Summary:
    targets = {target["name"]: target for target in rest["targets"]}
    for column in facts["columns"]:
        if column["role"] == "target" and (target := targets.get(column["name"])):
            column["type"] = "category" if target["classes"] else "number"
            column["gaps"] = target["gaps"]
    return {
        **facts,
        **rest,
        "notes": list(dict.fromkeys([*data.notes, *(note.text for note in notes)])),
        "warnings": warnings,
    }


def describe_shape(data: Dataset) -> dict[str, Any]:
    """Degrees and components ignore direction, weights and self-loops."""
    size, index = data.num_nodes, data.edge_index
    degrees, component = np.zeros(size, np.int64), np.arange(size)
    for pairs in _pairs(data):
        degrees += np.bincount(pairs.ravel(), minlength=size)
        pairs = component[pairs]
        joined = _matrix(pairs[:, pairs[0] != pairs[1]], size)
        component = connected_components(joined, directed=False)[1][component]
    components = np.bincount(component)
    loops = sum(int(np.equal(*index[:, part]).sum()) for part in memmap.chunks(index.T))
    count = data.edges.merged.count
    repeats = 0 if count is None else (count[listed_once(data)] > 1).sum()
    readable = np.ones(data.num_rows, bool) if data.unreadable is None else ~data.unreadable
    sizes = None if data.batch is None else np.bincount(data.batch, minlength=data.num_rows)
    return {
        "graphs": data.num_rows if data.graphs else 1,
        "nodes": size,
        "edges": int(degrees.sum()) // 2,
        "directed_edges": data.num_edges if data.directed else None,
        "self_loops": loops,
        "repeated_pairs": int(repeats),
        "isolated_nodes": int((degrees == 0).sum()),
        "components": int(np.count_nonzero(components)),
        "largest_component": int(components.max(initial=0)),
        "degrees": spread(degrees),
        "graph_sizes": None if sizes is None else spread(sizes[readable]),
        "level": data.schema.target.level,
        "unreadable_rows": int((~readable).sum()),
    }


def _pairs(data: Dataset) -> Iterator[np.ndarray]:
    """Every linked pair of two nodes once, in buckets of a few for each node."""
    index = data.edge_index
    buckets = -(-index.shape[1] // (2 * max(data.num_nodes, memmap.PIECE)))
    if not data.directed:
        for pairs in np.array_split(index, buckets, axis=1) if buckets else ():
            yield pairs[:, pairs[0] < pairs[1]]
            memmap.release(index)
        return
    for bucket in range(buckets):  # The two directions of a pair have to meet.
        parts = (index[:, part] for part in memmap.chunks(index.T))
        pairs = np.hstack([e[:, (e[0] != e[1]) & (e.sum(0) % buckets == bucket)] for e in parts])
        yield np.stack(_matrix(np.sort(pairs, axis=0), data.num_nodes).nonzero())


def _matrix(pairs: np.ndarray, size: int) -> csr_array:
    """Booleans add up to True, so a repeated pair becomes one entry."""
    return csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(size, size))


def listed_once(data: Dataset) -> np.ndarray:
    """[E] bool: one of the two copies of each undirected edge."""
    source, target = data.edge_index
    return (source <= target) | data.directed


def spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    # A power of two, which divides exactly, keeps sums of huge values finite.
    unit = 2.0**600 if np.abs(values).max() > 1e150 else 1.0
    scaled = values / unit
    return {
        "min": values.min().item(),
        "median": float(np.median(scaled) * unit),
        "mean": float(scaled.mean() * unit),
        "max": values.max().item(),
        "std": float(scaled.std() * unit),
    }


def try_targets(data: Dataset) -> list[Target]:
    """The targets that have a task. Only a cell that cannot be read raises."""
    targets = []
    for column in data.targets:
        try:
            targets.append(describe_target(column, data))
        except InputError:
            column = split_bounds(column)[0]
            if data.schema.target.kind is None:
                infer_numbers(column, data.row_origin)
            elif data.schema.target.kind == "regression":
                require_numbers(column, data.row_origin)
    return targets


def possible_targets(data: Dataset) -> list[dict[str, Any]]:
    """The columns that --target would take, without those that look like ids or dates."""
    origin, found = data.row_origin, []
    chooser = Chooser(data.schema.target.table, data.row_columns, origin)
    for column in chooser.frame:
        with suppress(InputError), collect_notes():
            parsed = parse_column(column, origin)
            if column.name in (data.ids.name, NODE_TABLE) or parsed.kind == "date":
                continue
            if not chooser.useless(column, parsed):
                target = describe_target(column, data)
                classes = target.classes and len(target.classes)
                found.append({"name": target.name, "task": target.kind, "classes": classes})
    return found


def describe(data: Dataset, target: Target, split: np.ndarray | None) -> dict[str, Any]:
    column, origin = data.targets[target.name], data.row_origin
    # Numbers as they were given: scaling them and back would round them.
    numeric = target.kind == "regression"
    with collect_notes():
        y = target.read(column, origin)
    known = ~np.isnan(y) if data.unreadable is None else ~np.isnan(y) & ~data.unreadable
    classes = None
    if target.classes and not (data.schema.target.kind == LINKS and y.all()):
        parts = {"rows": known}
        if split is not None:
            parts |= {name: known & (split == part) for name, part in PARTS.items()}
        sizes = {
            name: np.bincount(y[rows].astype(np.int64), minlength=len(target.classes)).tolist()
            for name, rows in parts.items()
        }
        classes = [
            {"name": str(value), **{name: counts[i] for name, counts in sizes.items()}}
            for i, value in enumerate(target.classes)
        ]
    return {
        "name": target.name,
        "task": LINKS if data.schema.target.kind == LINKS else target.kind,
        "labelled": int(known.sum()),
        "gaps": int((~known).sum()),
        "classes": classes,
        "spread": spread(y[known]) if numeric else None,
    }


def describe_columns(
    data: Dataset, inputs: Mapping[str, Sequence[Column]], notes: Sequence[Note]
) -> list[dict[str, Any]]:
    """`inputs` are the encoder's columns by table, and `notes` say why it has no others."""
    reasons = reasons_in(notes)
    found = {(entry["table"], entry["name"]): entry for entry in _named(data)}
    for chooser in Chooser.for_tables(data, {}):
        table, frame = chooser.table, chooser.frame
        encoders = {encoder.name: encoder for encoder in inputs[table]}
        merged = table == "edge" and frame.width and not data.pairs
        rows = pl.Series(listed_once(data)) if merged else None
        for column in frame:
            parsed = parse_column(column, chooser.origin)
            among = _own_rows(column.name, data) if table == "node" else rows
            entry = column_entry(table, column.name, "input") | contents(parsed, among)
            if encoder := encoders.get(column.name):
                entry |= {"type": encoder.kind, "width": encoder.width}
            else:
                reason = reasons.get((table, column.name)) or chooser.useless(column, parsed)
                entry |= {"role": "left out", "reason": reason}
            found[table, column.name] = entry
    for column in data.graphs.spare if data.graphs else ():
        if ("graph", column.name) not in found:
            found["graph", column.name] = _unused(column, data)
    order = "graph", "node", "edge"
    return sorted(found.values(), key=lambda entry: order.index(entry["table"]))


def describe_matrices(data: Dataset) -> Iterator[dict[str, Any]]:
    for table, matrix in (("node", data.nodes.matrix), ("edge", data.edges.matrix)):
        if matrix is None:
            continue
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        cells, missing, filled = matrix.shape[0] * matrix.shape[1], 0, 0
        for part in chunks(values):
            missing += int(np.isnan(values[part]).sum())
            filled += int(np.count_nonzero(values[part]))
        kind = "numbers" if table == "edge" or data.nodes.feature_ids is None else "feature ids"
        if data.schema.molecules:
            kind = "atom features" if table == "node" else "bond features"
        yield {
            "table": table,
            "kind": kind,
            "width": int(matrix.shape[1]),
            "sparse": not isinstance(matrix, np.ndarray),
            "nonzero": (filled - missing) / max(cells, 1),
            "gaps": missing,
        }


def _named(data: Dataset) -> Iterator[dict[str, Any]]:
    """The columns to which the reader gave a role."""
    schema, table = data.schema, data.schema.target.table
    ids = [column_entry("node", spec.id, "id") for spec in schema.nodes.values()]
    owner = "graph" if data.graphs else "node"
    # Node tables whose ids have different names are stacked under a made-up one.
    yield from [column_entry(owner, schema.id_name, "id")] if data.graphs or not ids else ids
    if schema.molecules:
        yield column_entry(table, schema.molecules.smiles, "smiles")
    for name in () if schema.target.kind == LINKS else data.targets.columns:
        yield column_entry(table, name, "target")
    yield from ids
    for spec in schema.edges.values():
        for role, column in (("from", spec.source), ("to", spec.target), ("weight", spec.weight)):
            if column is not None:
                yield column_entry("edge", column, role)
    for owner, roles in schema.left_out.items():
        yield from (column_entry(owner, name, role) for name, role in roles.items())


def _own_rows(name: str, data: Dataset) -> pl.Series | None:
    """The rows of a column's own node type: a shop does not lack an account's `age`."""
    specs, types = data.schema.nodes, data.nodes.columns.get_column(NODE_TABLE, default=None)
    own = [t for t, spec in specs.items() if name in (f"{t}.{column}" for column in spec.columns)]
    return types.is_in(own) if own and types is not None else None


def _unused(column: pl.Series, data: Dataset) -> dict[str, Any]:
    entry = column_entry("graph", column.name, "unused")
    with suppress(InputError):  # Training never reads it, so a bad cell does no harm.
        parsed = parse_column(column, data.row_origin)
        rows = None if data.unreadable is None else pl.Series(~data.unreadable)
        entry |= contents(parsed, rows)
    return entry
