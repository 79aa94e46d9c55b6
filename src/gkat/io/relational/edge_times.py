"""When each edge came, for a split by time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.dataset import Timeline
from gkat.data.edges import EdgeTable
from gkat.data.names import find, found, says_time
from gkat.data.parse.dates import looks_like_dates
from gkat.data.splits import read_times
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.edge_table import RawEdges
from gkat.notes import note
from gkat.words import counted, listed, shown


def time_column(raw: RawEdges, name: str, options: Options) -> pl.Series | None:
    """The column of `--edge-time`, the one called `name`, or else the only one with times."""
    if column := find(options.edge_time or name, raw.others):
        return raw.frame[column]
    free = [c for c in raw.others if c not in found(options.ignore, raw.others)]
    times = [c for c in free if looks_like_dates(raw.frame[c])]
    times = times or [c for c in free if says_time(c) and c != raw.weight]
    if len(times) > 1:
        raise InputError(
            f"{raw.origin.name}: any of the columns {listed(times)} may say when an edge "
            "came, and a split by time hides later edges. Name one with --edge-time."
        )
    return raw.frame[times[0]] if times else None


def date_column(raw: RawEdges, graphs: Timeline, options: Options) -> pl.Series | None:
    """As `time_column`, within many graphs. There a number, such as a step, may count from 0."""
    named = options.edge_time or find(graphs.name, raw.others)
    dated = graphs.dated and any(looks_like_dates(raw.frame[name]) for name in raw.others)
    return time_column(raw, graphs.name, options) if named or dated else None


def add_times(
    nodes: Timeline | None,
    num_nodes: int,
    tables: Sequence[EdgeTable],
    columns: Sequence[pl.Series | None],
) -> tuple[Timeline, list[EdgeTable]]:
    """An edge is as late as its own time and its nodes'. Without `nodes`, edges date the nodes."""
    own, scale = [], nodes
    columns = [None if c is None or c.null_count() == len(c) else c for c in columns]
    for table, column in zip(tables, columns, strict=True):
        if column is None:
            own.append(np.full(len(table), np.nan))
            if len(table):
                note(
                    f"{table.origin.name} has no times, so each of its "
                    f"{counted(len(table), 'undated edge')} is taken to be as late as its later "
                    "node. One that really came later can give a label away. If there is a "
                    "column of times, name it with --edge-time."
                )
            continue
        times = read_times(column, table.origin)
        scale = scale or times
        own.append(_on_scale(times, scale, table.origin.name))
    if nodes is None:
        if scale is None:
            raise InputError("There are no edges to take the times of --split-by from.")
        firsts = np.full(num_nodes, np.nan)
        for table, time in zip(tables, own, strict=True):
            for side in table.index:
                np.fmin.at(firsts, side, time)
        nodes = replace(scale, times=firsts)
        note(f"A node's time is the {shown(scale.name)} of its first edge.")
    for table, column, time in zip(tables, columns, own, strict=True):
        if column is not None and (undated := int(np.isnan(time).sum())):
            note(
                f"{table.origin.name} has {counted(undated, 'undated edge')}, with nothing in "
                f"column {shown(column.name)}. Such an edge may have come after the outcome, so "
                "training and the scores do without it. To have it count, give it a time or, if "
                "it is as old as its nodes, move it to an edge table without that column."
            )
    # Where others have a time, an edge without one cannot be shown to be early enough.
    own = [
        time if column is None else np.where(np.isnan(time), np.inf, time)
        for time, column in zip(own, columns, strict=True)
    ]
    return nodes, [
        replace(table, time=np.fmax(time, np.fmax(*nodes.times[table.index])))
        for table, time in zip(tables, own, strict=True)
    ]


def _on_scale(times: Timeline, scale: Timeline, where: str) -> np.ndarray:
    values, others = (t.times[~np.isnan(t.times)] for t in (times, scale))
    if not len(values):
        return times.times
    if times.dated and not scale.dated and others.min() >= 1000 and others.max() <= 3000:
        years = values.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970
        in_years = times.times.copy()
        in_years[~np.isnan(in_years)] = years
        return in_years
    overlap = values.min() <= others.max() and others.min() <= values.max()
    alike = times.dated or overlap or find(times.name, [scale.name])
    if times.dated != scale.dated or not alike:
        raise InputError(
            f"The times in column {shown(times.name)} of {where}, such as "
            f"{times.shown(values[0])}, cannot be compared with those of {shown(scale.name)}, "
            f"such as {scale.shown(others[0])}. Write both as dates, name another column with "
            f"--edge-time, or pass --ignore {times.name}."
        )
    return times.times
