"""Each column's type and role, and the features that came as matrices."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.memmap import chunks
from gkat.data.preprocessing.choose import Chooser, Parsed, parse_column
from gkat.data.preprocessing.columns import Column
from gkat.data.schema import NODE_TABLE
from gkat.data.summary.shape import listed_once
from gkat.errors import InputError
from gkat.notes import Note


def describe_columns(
    data: Dataset, inputs: Mapping[str, Sequence[Column]], notes: Sequence[Note]
) -> list[dict[str, Any]]:
    """`inputs` are the encoder's columns by table, and `notes` say why it has no others."""
    facts = (note.fields for note in notes if "reason" in note.fields)
    reasons = {(fact["table"], fact["column"]): fact["reason"] for fact in facts}
    found = {(entry["table"], entry["name"]): entry for entry in _named(data)}
    for chooser in Chooser.for_tables(data, {}):
        table, frame = chooser.table, chooser.frame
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
    for table, matrix in (("node", data.nodes.matrix), ("edge", data.edges.matrix)):
        if matrix is None:
            continue
        dense = isinstance(matrix, np.ndarray)
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        cells, missing, filled = matrix.shape[0] * matrix.shape[1], 0, 0
        for part in chunks(values):
            missing += int(np.isnan(values[part]).sum())
            filled += int(np.count_nonzero(values[part]))
        kind = (
            "feature ids" if table == "node" and data.nodes.feature_ids is not None else "numbers"
        )
        if data.schema.molecules:
            kind = "atom features" if table == "node" else "bond features"
        matrices.append(
            {
                "table": table,
                "kind": kind,
                "width": int(matrix.shape[1]),
                "sparse": not dense,
                "nonzero": (filled - missing) / max(cells, 1),
                "gaps": missing,
            }
        )
    return matrices


def _named(data: Dataset) -> Iterator[dict[str, Any]]:
    """The columns to which the reader gave a role."""
    schema, table = data.schema, data.schema.target.table
    ids = [_entry("node", spec.id, "id") for spec in schema.nodes.values()]
    # Node tables whose ids have different names are stacked under a made-up one.
    yield from [_entry(table, data.ids.name, "id")] if data.graphs or not ids else ids
    if schema.molecules:
        yield _entry(table, schema.molecules.smiles, "smiles")
    for name in data.targets.columns:
        yield _entry(table, name, "target")
    yield from ids
    for spec in schema.edges.values():
        for role, column in (("from", spec.source), ("to", spec.target), ("weight", spec.weight)):
            if column is not None:
                yield _entry("edge", column, role)
    for table, roles in schema.left_out.items():
        yield from (_entry(table, name, role) for name, role in roles.items())


def _own_rows(name: str, data: Dataset) -> pl.Series | None:
    """The rows of a column's own node type: a shop does not lack an account's `age`."""
    specs, types = data.schema.nodes, data.nodes.columns.get_column(NODE_TABLE, default=None)
    own = [t for t, spec in specs.items() if name in (f"{t}.{column}" for column in spec.columns)]
    return types.is_in(own) if own and types is not None else None


def _unused(column: pl.Series, data: Dataset) -> dict[str, Any]:
    entry = _entry("graph", column.name, "unused")
    with suppress(InputError):  # Training never reads it, so a bad cell does no harm.
        parsed = parse_column(column, data.row_origin)
        rows = None if data.unreadable is None else pl.Series(~data.unreadable)
        entry |= _contents(parsed, rows)
    return entry


def _contents(parsed: Parsed, rows: pl.Series | None) -> dict[str, Any]:
    missing = (parsed.values if rows is None else parsed.values.filter(rows)).is_null()
    return {"type": None if missing.all() else parsed.kind, "gaps": int(missing.sum())}


def _entry(table: str, name: str, role: str) -> dict[str, Any]:
    unknown = dict.fromkeys(("type", "gaps", "width", "reason"))
    return {"table": table, "name": name, "role": role, **unknown}
