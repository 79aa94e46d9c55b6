"""What the rows of the edge tables say to learn, and which part each is in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import EdgeTable
from gkat.data.names import find, only, require
from gkat.data.origin import first
from gkat.data.pairs import pair_keys
from gkat.data.parse.numbers import parse_booleans
from gkat.data.parse.text import spell
from gkat.data.split_columns import part_of_name, split_from_column
from gkat.data.splits import SplitBy, read_times
from gkat.errors import InputError
from gkat.io.pairs.roles import EdgeRoles
from gkat.notes import note
from gkat.words import counted, listed, shown

_TWINNED, _ALIKE = 0.2, 0.995  # shares of the rows, and of those that have a twin


def linked_rows(rows: EdgeTable, roles: EdgeRoles, required: bool) -> np.ndarray:
    """False for the user's non-links."""
    linked = np.ones(len(rows), bool)
    if roles.links and rows.weight is not None and not (linked := rows.weight > 0).all():
        count = counted(int((~linked).sum()), "row")
        note(f"A row of weight 0, or of a table of negatives, is a non-link and no edge: {count}.")
    if not (roles.links and roles.targets):
        return linked
    if not required and not find(roles.targets[0], rows.columns.columns):
        return linked
    name = require(roles.targets[0], rows.columns.columns, "--target", rows.origin.name)
    flags, bad = parse_booleans(spell(column := rows.columns[name]), digits=True)
    if (row := first(bad)) is not None:
        raise rows.origin.error(
            row,
            f"column {shown(name)} holds {shown(column[row])}, but with --task links it says "
            f"whether the pair is a link: 1 or 0. If every row is a link, pass --ignore {name}. "
            "To predict the column itself, leave out --task.",
        )
    note(f"A row whose {shown(name)} is 0 or false is a non-link, and no edge.")
    return linked & (flags.fill_null(1).to_numpy() > 0)


def labels_and_split(
    rows: EdgeTable,
    tables: Sequence[EdgeTable],
    ends: Sequence[pl.Series],
    roles: EdgeRoles,
    by: SplitBy | None,
) -> tuple[dict[str, Any], dict[str, str]]:
    """The `Dataset`'s targets and what gives its split, and the roles of the columns so used.

    `rows` are those of the `tables`, and `ends` their sources and targets under their own names.
    """
    frame, origin, parts = rows.columns, rows.origin, [part_of_name(t.name) for t in tables]
    names = [require(name, frame.columns, "--target", origin.name) for name in roles.targets]
    fields: dict[str, Any] = {"targets": only(frame, names)}
    left_out = dict.fromkeys(names if roles.links else (), "link")
    if by and (end := next((own for own in ends if find(by.column, [own.name])), None)) is not None:
        fields["groups"] = end
    elif by:
        name = require(roles.by or by.column, frame.columns, "--split-by", origin.name)
        fields |= by.fields(frame[name], origin)
        left_out[name] = "time" if "timeline" in fields else "group"
    elif roles.split:
        name = require(roles.split, frame.columns, "--split-column", origin.name)
        fields["split"], left_out[name] = split_from_column(frame[name], origin), "split"
        note(f"Column {shown(name)} gives the split. Pass --ignore {name} to draw a new one.")
    elif len(set(parts := [part or "train" for part in parts])) > 1:
        each = split_from_column(pl.Series(parts), origin)
        fields["split"] = each.repeat(list(map(len, tables)))
        note(f"The names of {listed([table.name for table in tables])} give the split.")
    return fields, left_out


def with_twins_together(
    rows: EdgeTable, fields: dict[str, Any], data: Dataset
) -> dict[str, Any] | None:
    """The fields with a group for each pair, if an undirected graph lists its edges both ways with
    one label, which each would give away. `rows` has only the inputs."""
    targets: pl.DataFrame = fields["targets"]
    if data.directed:
        return None
    keys = pl.Series("pair of nodes", pair_keys(rows.index, data.num_nodes, ordered=False))
    table = pl.DataFrame({"pair": keys, "source": rows.index[0], "label": targets.hash_rows()})
    table = table.with_columns(inputs=rows.columns.hash_rows() if rows.columns.width else 0)
    table = table.filter(targets.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    groups = table.group_by("pair", "inputs").agg(pl.len(), pl.col("label", "source").n_unique())
    twins, alike = (
        int(groups.filter(source=2, **more)["len"].sum()) for more in ({}, {"label": 1})
    )
    if alike < max(_TWINNED * len(table), _ALIKE * twins, 1):
        return None
    copies = f"{alike:,} of {counted(len(table), 'labelled row')} have a mirror image"
    if fields.keys() & {"split", "timeline", "groups"}:
        note(f"{copies} with the same label. One in training flatters the other's score.")
        return fields
    note(f"{copies} with the same label, so each pair's rows stay in one part.")
    return fields | {"groups": keys}


def dated(table: EdgeTable, name: str, as_dates: bool) -> EdgeTable:
    """Another relation, with the times of its rows."""
    if (column := find(name, table.columns.columns)) is None:
        note(
            f"The relation {shown(table.relation)} has no column {shown(name)}, so all its edges "
            "are taken to be known from the start. One that came later can flatter the scores."
        )
        return table
    times = read_times(table.columns[column], table.origin)
    if times.dated != as_dates:
        raise InputError(f"Write column {shown(name)} as dates in every edge table, or in none.")
    return replace(table, time=np.nan_to_num(times.times, nan=np.inf))
