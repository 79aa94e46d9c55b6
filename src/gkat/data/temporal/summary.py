"""How tables in time were read, as plain JSON values: their schema, columns and timeline."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from gkat.data.column_facts import column_entry, contents, reasons_in
from gkat.data.dataset import Dataset
from gkat.data.origin import Origin
from gkat.data.preprocessing.choose import parse_column
from gkat.data.preprocessing.columns import Column
from gkat.data.temporal.encoder import TableEncoder
from gkat.data.temporal.tables import ALWAYS, NEVER, DatedTable, nodes_and_events
from gkat.data.temporal.timeline import describe_timeline
from gkat.notes import Note

EXAMPLES = "(examples)"
"""The table of the examples' own columns. Any plain name may be a user's."""
_NO_ROWS = "no row is from the training period"


def fit_all_rows(data: Dataset) -> list[TableEncoder]:
    """For data that has no training period."""
    tables, model = data.examples.tables if data.examples else (), data.schema.text_model
    return [TableEncoder.fit(own, np.flatnonzero(own.time < NEVER), model) for own in tables]


def describe_in_time(
    data: Dataset,
    inputs: Sequence[Column],
    encoders: Sequence[TableEncoder],
    split: np.ndarray | None,
    notes: Sequence[Note],
) -> dict[str, Any]:
    """`inputs` are the examples' own, and the `notes` are those of fitting."""
    assert data.examples is not None and data.schema.temporal is not None
    tables, spec = data.examples.tables, data.schema.temporal
    reasons = {column: reason for (_, column), reason in reasons_in(notes).items()}
    columns = [] if spec.links else list(_of_examples(data, inputs, reasons))
    for table, encoder in zip(tables, encoders, strict=True):
        columns += _of_table(table, encoder, reasons)
    late = {note.fields["part"]: note.fields["late"] for note in notes if "late" in note.fields}
    nodes, events = nodes_and_events(tables)
    return {
        "level": data.schema.target.level,
        "nodes": nodes,
        "events": events,
        "examples": {
            "rows": data.num_rows,
            "of": tables[spec.asked].spec.name,
            "links": spec.links is not None,
            "id": None if spec.links else data.ids.name,
            "time": spec.time,
        },
        "label_delay": spec.label_delay,
        "tables": [_describe_table(own, tables) for own in tables],
        "timeline": describe_timeline(data, data.split if split is None else split, late),
        "columns": columns,
    }


def _describe_table(table: DatedTable, tables: Sequence[DatedTable]) -> dict[str, Any]:
    spec = table.spec
    # Without times of its own, a row comes with the nodes that it refers to.
    dating = (
        tables[key.table].spec.name
        for key, rows in zip(spec.keys, table.keys, strict=True)
        if not spec.time and spec.role != "labels"
        if np.isfinite(tables[key.table].time[rows[rows >= 0]]).any()
    )
    return {
        "name": spec.name,
        "role": spec.role,
        "rows": len(table),
        "undated": int((table.time == ALWAYS).sum()),
        "left_out": int((table.time == NEVER).sum()),
        "id": spec.id,
        "time": spec.time,
        "clock": spec.clock,
        "dated_by": list(dict.fromkeys(dating)),
        "whole_days": spec.whole_days,
        "keys": [{"column": key.column, "table": tables[key.table].spec.name} for key in spec.keys],
    }


def _of_examples(
    data: Dataset, inputs: Sequence[Column], reasons: dict[str, str]
) -> Iterator[dict[str, Any]]:
    assert data.timeline is not None
    yield column_entry(EXAMPLES, data.ids.name, "key")
    yield column_entry(EXAMPLES, data.timeline.name, "time")
    yield from (column_entry(EXAMPLES, name, "target") for name in data.targets.columns)
    for column in data.nodes.columns:
        facts = _input(column, data.nodes.origin, inputs, reasons)
        yield column_entry(EXAMPLES, column.name, "input") | facts


def _of_table(
    table: DatedTable, encoder: TableEncoder, reasons: dict[str, str]
) -> list[dict[str, Any]]:
    """In the order of the file."""
    spec = table.spec
    roles = dict.fromkeys(spec.columns, "ignored") | {key.column: "key" for key in spec.keys}
    roles |= {name: "time" for name in (spec.time, spec.clock) if name}
    roles |= {spec.id: "id"} if spec.id else {}
    found = {name: column_entry(spec.name, name, role) for name, role in roles.items()}
    for column in table.columns:
        name = column.name.removeprefix(f"{spec.name}.")
        facts = _input(column, table.origin, encoder.all, reasons)
        found[name] = column_entry(spec.name, name, "input") | facts
    return list(found.values())


def _input(
    column: pl.Series, origin: Origin, inputs: Sequence[Column], reasons: dict[str, str]
) -> dict[str, Any]:
    facts = contents(parse_column(column, origin), None)
    if own := next((own for own in inputs if own.name == column.name), None):
        # A date of a table in time is read as its age, and not as its encoder's values.
        return facts | {"type": own.kind, "width": None if own.kind == "date" else own.width}
    reason = reasons.get(column.name, _NO_ROWS)
    return facts | {"role": "left out", "reason": reason}
