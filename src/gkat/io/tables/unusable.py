"""Columns that hold nothing a model could take, such as geometry. Only asking for one refuses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from gkat.data.names import find
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.notes import Note, note
from gkat.words import shown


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


@contextmanager
def refusing_unusable(options: Options, notes: Sequence[Note]) -> Iterator[None]:
    """Around a reader whose `notes` are being collected."""
    named = [*options.label_columns, *options.id, *options.inputs, options.smiles]
    named += [options.edge_source, options.edge_target, options.edge_weight, options.edge_time]
    named.append(options.graph_column)
    try:
        yield
    except InputError as error:
        # A role that was inferred, such as the id, is refused for being empty.
        text, columns = str(error), (each.fields.get("unusable") for each in notes)
        blamed = [name for name in columns if f"column {shown(name)}" in text]
        refuse_unusable([*named, *blamed], notes)
        raise
    refuse_unusable(named, notes)
