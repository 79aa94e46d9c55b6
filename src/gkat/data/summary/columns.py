"""Each column's type and role, and the features that came as matrices."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import NODE_TABLE, Dataset, Tables
from gkat.data.memmap import chunks
from gkat.data.preprocessing.choose import Chooser, Parsed, parse_column
from gkat.data.preprocessing.columns import Column
from gkat.data.preprocessing.encoder import _EDGE_CATEGORIES, _NODE_CATEGORIES
from gkat.data.summary.shape import listed_once
from gkat.errors import InputError
from gkat.notes import Note


def try_inputs(data: Dataset) -> dict[str, list[Column]]:
    """The columns that the model would get, as far as that can be told without labels."""
    return {table: chooser.choose_all(frame) for table, frame, chooser in _tables(data)}


def describe_columns(
    data: Dataset, inputs: Mapping[str, Sequence[Column]], notes: Sequence[Note]
) -> list[dict[str, Any]]:
    """`inputs` are the encoder's columns by table, and `notes` say why it has no others."""
    facts = (note.fields for note in notes if "reason" in note.fields)
    reasons = {(fact["table"], fact["column"]): fact["reason"] for fact in facts}
    found = {(entry["table"], entry["name"]): entry for entry in _named(data)}
    for table, frame, chooser in _tables(data):
        encoders = {encoder.name: encoder for encoder in inputs[table]}
        rows = pl.Series(listed_once(data)) if table == "edge" and frame.width else None
        for column in frame:
            parsed = parse_column(column, chooser.origin)
            among = _own_rows(column.name, data) if table == "node" else rows
            entry = _entry(table, column.name, "input") | _contents(parsed, among)
            if encoder := encoders.get(column.name):
                entry |= {"type": encoder.kind, "width": encoder.width}
            else:
                reason = reasons.get((table, column.name)) or chooser.useless(column, parsed)
                entry |= {"role": "left out", "reason": reason}
            found[table, column.name] = entry
    for column in data.spare_columns:
        if ("graph", column.name) not in found:
            found["graph", column.name] = _unused(column, data)
    order = "graph", "node", "edge"
    return sorted(found.values(), key=lambda entry: order.index(entry["table"]))


def describe_matrices(data: Dataset) -> list[dict[str, Any]]:
    matrices = []
    for table, matrix in (("node", data.node_matrix), ("edge", data.edge_matrix)):
        if matrix is None:
            continue
        dense = isinstance(matrix, np.ndarray)
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        cells, gaps, filled = matrix.shape[0] * matrix.shape[1], 0, 0
        for part in chunks(values):
            gaps += int(np.isnan(values[part]).sum())
            filled += int(np.count_nonzero(values[part]))
        kind = "feature ids" if table == "node" and data.feature_ids is not None else "numbers"
        if data.molecules:
            kind = "atom features" if table == "node" else "bond features"
        matrices.append(
            {
                "table": table,
                "kind": kind,
                "width": int(matrix.shape[1]),
                "sparse": not dense,
                "nonzero": (filled - gaps) / max(cells, 1),
                "gaps": gaps,
            }
        )
    return matrices


def _tables(data: Dataset) -> Iterator[tuple[str, pl.DataFrame, Chooser]]:
    """The tables of possible inputs, each with a chooser that knows no labels."""
    nodes = Chooser("node", data.node_origin, _NODE_CATEGORIES, {})
    yield "node", data.node_columns, nodes
    copies = 1 if data.directed else 2
    edges = Chooser("edge", data.edge_origin, _EDGE_CATEGORIES, {}, copies)
    yield "edge", data.edge_columns, edges
    frame, origin = data.graph_columns, data.row_origin
    if frame.width and data.unreadable is not None:
        rows = np.flatnonzero(~data.unreadable)
        frame, origin = frame[rows], origin.take(rows)
    yield "graph", frame, Chooser("graph", origin, _NODE_CATEGORIES, {})


def _named(data: Dataset) -> Iterator[dict[str, Any]]:
    """The columns to which the reader gave a role."""
    rows = "graph" if data.graph_level else "node"
    tables = data.tables or Tables([], [])
    ids = [kind.id for kind in tables.nodes if kind.id]
    # Node tables whose ids have different names are stacked under a made-up one.
    if data.graph_level or not ids:
        yield _entry(rows, data.ids.name, "id")
    else:
        yield from (_entry("node", name, "id") for name in ids)
    if data.molecules:
        yield _entry(rows, data.molecules.smiles, "smiles")
    for name in data.targets.columns:
        yield _entry(rows, name, "target")
    yield from (_entry("node", name, "id") for name in ids)
    for ends in filter(None, [data.edge_roles, *(kind.roles for kind in tables.edges)]):
        for role, column in (("from", ends.source), ("to", ends.target), ("weight", ends.weight)):
            if column is not None:
                yield _entry("edge", column, role)
    for table, name, role in data.left_out:
        yield _entry(table, name, role)


def _own_rows(name: str, data: Dataset) -> pl.Series | None:
    """The rows of a column's own node table: a shop's `age` is no gap."""
    if data.tables is None or NODE_TABLE not in data.node_columns.columns:
        return None
    kinds = [k.name for k in data.tables.nodes if name in (f"{k.name}.{c}" for c in k.columns)]
    return data.node_columns[NODE_TABLE].is_in(kinds) if kinds else None


def _unused(column: pl.Series, data: Dataset) -> dict[str, Any]:
    entry = _entry("graph", column.name, "unused")
    with suppress(InputError):  # Training never reads it, so a bad cell does no harm.
        parsed = parse_column(column, data.row_origin)
        rows = None if data.unreadable is None else pl.Series(~data.unreadable)
        entry |= _contents(parsed, rows)
    return entry


def _contents(parsed: Parsed, rows: pl.Series | None) -> dict[str, Any]:
    gaps = (parsed.values if rows is None else parsed.values.filter(rows)).is_null()
    return {"type": None if gaps.all() else parsed.kind, "gaps": int(gaps.sum())}


def _entry(table: str, name: str, role: str) -> dict[str, Any]:
    unknown = dict.fromkeys(("type", "gaps", "width", "reason"))
    return {"table": table, "name": name, "role": role, **unknown}
