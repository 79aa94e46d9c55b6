"""The rows of one or several edge tables, with their weights and features."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data.coalesce.in_memory import EdgeRows
from gkat.data.dataset import EDGE_TABLE, EdgeRoles, TableKind
from gkat.data.names import find, found
from gkat.data.origin import shown
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational import stacking
from gkat.io.relational.edge_table import EdgeTable
from gkat.notes import note


def edge_rows(
    links: Sequence[EdgeTable],
    unread: Sequence[str],
    options: Options,
) -> tuple[EdgeRows, list[TableKind]]:
    """The rows of linked tables end to end, and their kinds. `unread` columns are no features."""
    tables, weights, frames = [], [], []
    needed = options.trained.edge_inputs if options.trained else None
    for link in links:
        where, ignored = link.table.origin.name, found(options.ignore, link.others)
        if link.table.frame.is_empty():
            note(f"{where} has no edges" + ", so each node is seen alone" * (len(links) == 1) + ".")
        named = options.edge_roles.weight
        if named is not None and link.weight in ignored and find(named, ignored):
            raise InputError(
                f"{where}: column {shown(link.weight)} cannot be the weight and ignored."
            )
        name, weight, frame = link.values([*ignored, *found(unread, link.others)], needed)
        roles = EdgeRoles(link.source, link.target, name)
        tables.append(TableKind(link.name, link.table.frame.columns, roles=roles))
        weights.append(weight)
        frames.append(frame)

    stored = options.trained.tables.edges if options.trained and options.trained.tables else []
    kinds = stacking.sort_into_kinds(tables)
    if len(stored) > 1:
        kinds = [stacking.closest(table, i, stored) for i, table in enumerate(tables)]
    several = len(stored or stacking.distinct(kinds)) > 1
    ends = [(link.ends[0].to_numpy(), link.ends[1].to_numpy()) for link in links]
    if len(links) == 1 and not several:
        return EdgeRows(*ends[0], weights[0], frames[0], links[0].table.origin), kinds

    heights = [link.table.frame.height for link in links]
    frames = [
        pl.DataFrame([*frame, pl.repeat(kind.name, height, eager=True).alias(EDGE_TABLE)])
        for frame, kind, height in zip(frames, kinds, heights, strict=True)
    ]
    columns = stacking.stack(frames)
    weight = None
    if any(part is not None for part in weights):
        parts = zip(weights, heights, strict=True)
        weight = np.concatenate([np.ones(n) if part is None else part for part, n in parts])
    source, target = (np.concatenate(side) for side in zip(*ends, strict=True))
    origin = stacking.stacked_origin([link.table.origin for link in links], heights)
    rows = EdgeRows(
        source, target, weight, columns if several else columns.drop(EDGE_TABLE), origin
    )
    return rows, stacking.distinct(kinds)
