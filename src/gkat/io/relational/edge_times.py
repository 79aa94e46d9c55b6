"""When each edge came, so that a split by time can hide the later ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gkat.data.coalesce.in_memory import EdgeRows
from gkat.data.names import find, found, listed, says_time
from gkat.data.origin import shown
from gkat.data.parse.dates import looks_like_dates
from gkat.data.split_by import read_times
from gkat.data.timeline import Timeline
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.edge_table import EdgeTable
from gkat.notes import note


def time_column(link: EdgeTable, name: str, options: Options) -> str | None:
    """The column of `--edge-time`, the one called `name`, or else the only one with times."""
    if column := find(options.edge_time or name, link.others):
        return column
    free = [c for c in link.others if c not in found(options.ignore, link.others)]
    times = [c for c in free if looks_like_dates(link.table.frame[c])]
    times = times or [c for c in free if says_time(c) and c != link.weight]
    if len(times) > 1:
        raise InputError(
            f"{link.table.origin.name}: any of the columns {listed(times)} may say when an edge "
            "came, and a split by time hides later edges. Name one with --edge-time."
        )
    return times[0] if times else None


def with_edges(
    nodes: Timeline | None,
    num_nodes: int,
    rows: EdgeRows,
    links: Sequence[EdgeTable],
    columns: Sequence[str | None],
) -> Timeline:
    """An edge is as late as its own time and its ends'. Without `nodes`, edges date the nodes."""
    own, scale = [], nodes
    for link, name in zip(links, columns, strict=True):
        frame, origin = link.table.frame, link.table.origin
        if name is None or frame.is_empty():
            own.append(np.full(frame.height, np.nan))
            note(f"{origin.name} has no times, so an edge is as late as its later end.")
            continue
        times = read_times(frame[name], origin)
        scale = scale or times
        own.append(_on_scale(times, scale, origin.name))
    times_of_edges = np.concatenate(own)
    if nodes is None:
        if scale is None:
            raise InputError("There are no edges to take the times of --split-by from.")
        firsts = np.full(num_nodes, np.nan)
        for side in (rows.source, rows.target):
            np.fmin.at(firsts, side, times_of_edges)
        nodes = replace(scale, times=firsts)
        note(f"A node's time is the {shown(scale.name)} of its first edge.")
    ends = np.fmax(nodes.times[rows.source], nodes.times[rows.target])
    return replace(nodes, edges=rows, edge_times=np.fmax(times_of_edges, ends))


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
