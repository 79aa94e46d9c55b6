"""Columns that hold nothing a model could take, such as geometry. Only asking for one refuses."""

from collections.abc import Iterable

import polars as pl

from gkat.data.names import find
from gkat.errors import InputError
from gkat.notes import Note, note


def emptied(name: str, rows: int, fault: str, remedy: str) -> pl.Series:
    """It keeps its name and its place, so that `--ignore` finds it."""
    refusal = f"{fault}. To use it, {remedy}."
    note(f"{fault}, so it is read as empty. To use it, {remedy}.", unusable=name, refusal=refusal)
    return pl.Series(name, dtype=pl.String).extend_constant(None, rows)


def refuse_unusable(needed: Iterable[str | None], notes: Iterable[Note]) -> None:
    """`notes` are those of reading."""
    refusals = {n.fields["unusable"]: n.fields["refusal"] for n in notes if "unusable" in n.fields}
    for name in filter(None, needed if refusals else ()):
        if column := find(name, list(refusals)):
            raise InputError(refusals[column]) from None
