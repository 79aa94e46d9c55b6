"""Neo4j's APOC exports the nodes and the edges as one table, which then serves as both."""

import re
from dataclasses import replace
from typing import Any

from gkat.data.names import only
from gkat.io.source import preview
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted

_OWN = "_id", "_start", "_end"


def is_neo4j_export(given: Any) -> bool:
    header = preview(given).text.partition(b"\n")[0].decode(errors="ignore")
    return set(_OWN) <= set(re.findall(r"\w+", header))


def own_rows(table: Table, role: str) -> Table:
    """The rows and columns of the `role`. Any other table stays as it is."""
    frame = table.frame
    columns = frame.columns if table.has_header or frame.is_empty() else list(frame.row(0))
    if not set(_OWN) <= set(columns) or role not in ("nodes", "edges"):
        return table
    table = table if table.has_header else table.with_header()
    edges, start = table.frame["_start"].is_not_null(), columns.index("_start")
    table = table.filter(edges if role == "edges" else ~edges)
    rows = counted(table.frame.height, "row")
    note(f"{table.origin.name} is an export of Neo4j, with {rows} of {role}.")
    frame = only(table.frame, columns[start:] if role == "edges" else columns[:start])
    names = {"_start": ":START_ID", "_end": ":END_ID"}
    return replace(table, frame=frame.rename(names, strict=False))
