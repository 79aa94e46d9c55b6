"""Parting the table whose rows are predicted into its targets, its split and its inputs."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from gkat.data.names import find, found, only, require
from gkat.data.origin import shown
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.tables.table import Table
from gkat.notes import collect_notes, pass_on


@dataclass(frozen=True, eq=False)
class Columns:
    inputs: pl.DataFrame
    fields: dict[str, Any]
    """Of the `Dataset`: the targets, and what gives the split."""
    left_out: dict[str, str]
    """The role of each other column but the id."""


def part_columns(table: Table, id: str, options: Options) -> Columns:
    """A column of `--split-by` that is not here is left for the caller to look for."""
    frame, origin, where = table.frame, table.origin, table.origin.name
    targets = [require(name, frame.columns, "--target", where) for name in options.target]
    targets = list(dict.fromkeys(targets))
    split = options.split_column
    if split is not None:
        split = require(split, frame.columns, "--split-column", where)
    by = find(options.split_by.column, frame.columns) if options.split_by else None
    left_out = dict.fromkeys(found(options.ignore, frame.columns, [id, by or ""]), "ignored")
    roles = [id, *targets, *filter(None, [split, by]), *left_out]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"{where}: column {shown(twice[0])} can be only one of the id, a target, "
            "the split column and an ignored column."
        )

    fields: dict[str, Any] = {"targets": only(frame, targets)}
    inputs = only(frame, [name for name in frame.columns if name not in roles])
    if options.split_by and by:
        fields |= options.split_by.fields(frame[by], origin)
        left_out[by] = "time" if "timeline" in fields else "group"
    with collect_notes() as notes:
        stored = split or find_split_column(inputs)
    if stored:
        inputs = only(inputs, [name for name in inputs.columns if name != stored])
        left_out[stored] = "ignored" if options.split_by else "split"
        if not options.split_by:
            pass_on(notes)
            fields["split"] = split_from_column(frame[stored], origin)
    return Columns(inputs, fields, left_out)
