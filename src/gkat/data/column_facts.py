"""One column's entry in a summary of the data."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from gkat.data.preprocessing.choose import Parsed
from gkat.notes import Note


def column_entry(table: str, name: str, role: str) -> dict[str, Any]:
    unknown = dict.fromkeys(("type", "gaps", "width", "reason"))
    return {"table": table, "name": name, "role": role, **unknown}


def contents(parsed: Parsed, rows: pl.Series | None) -> dict[str, Any]:
    missing = (parsed.values if rows is None else parsed.values.filter(rows)).is_null()
    return {"type": None if missing.all() else parsed.kind, "gaps": int(missing.sum())}


def reasons_in(notes: Sequence[Note]) -> dict[tuple[str, str], str]:
    """Why each column was left out, by its kind of table and its name."""
    facts = (note.fields for note in notes if "reason" in note.fields)
    return {(fact["table"], fact["column"]): fact["reason"] for fact in facts}
