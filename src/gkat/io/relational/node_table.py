"""One table with a row for each node: its header, its id column, and what is joined to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from gkat.data.ids import locate
from gkat.data.names import IDS, find, find_any, found, require
from gkat.data.origin import Origin, counted, first, shown
from gkat.errors import InputError
from gkat.io import node_ids
from gkat.io.options import Options
from gkat.io.relational.edge_table import EdgeTable
from gkat.io.relational.stacking import names_of, with_plain_numbers
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import note

SCOPED = "\x1f"


@dataclass(frozen=True, eq=False)
class Nodes:
    table: Table
    id: str
    name: str = "nodes"
    scope: str | None = None
    """The column within whose values the ids are distinct, if they are not so overall."""

    @property
    def frame(self) -> pl.DataFrame:
        return self.table.frame

    @property
    def origin(self) -> Origin:
        return self.table.origin

    @property
    def ids(self) -> pl.Series:
        return self.frame[self.id]

    @property
    def keys(self) -> pl.Series:
        return self.ids if self.scope is None else self.frame[self.scope] + SCOPED + self.ids

    def holding(self, frame: pl.DataFrame) -> "Nodes":
        return replace(self, table=replace(self.table, frame=frame))


def no_nodes(origin: Origin, *columns: str) -> Nodes:
    frame = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    return Nodes(Table(frame, Origin(origin.name), True), columns[0])


def read_node_table(source: Source, options: Options) -> Table:
    known = [*IDS, *options.label_columns, *preferred_ids(options)]
    return read_table(source, lambda cells: find_any(known, cells) is not None)


def preferred_ids(options: Options) -> list[str]:
    return [*options.id, *_stored_ids(options)]


def _stored_ids(options: Options) -> list[str]:
    if (trained := options.trained) is None:
        return []
    kinds = trained.tables.nodes if trained.tables else ()
    return [kind.id for kind in kinds if kind.id] or [trained.id]


def settle_header(table: Table, ends: Sequence[pl.Series]) -> Table:
    """Decide whether the first row is a header, with the ids that edges name as evidence."""
    name = table.origin.name
    if not table.has_header:
        top = pl.Series(table.frame.row(0), dtype=pl.String)
        numbers = top.cast(pl.Float64, strict=False).is_not_null()
        if top[0] and (numbers[0] or any((side == top[0]).any() for side in ends)):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
        else:
            table = table.with_header()
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")
    return table


def settle_id(
    table: Table,
    links: Sequence[EdgeTable],
    graph: str | None,
    alone: bool,
    options: Options,
) -> str:
    """The id column. A table that is not `alone` need not hold all the ids of the edges."""
    ends = [side for link in links for side in link.ends]
    named = pl.concat([side.gather_every(len(side) // 10_000 + 1) for side in ends]).unique()
    columns = [name for name in table.frame.columns if name != graph]
    if alone and options.id and graph is None:
        require(options.id[0], columns, "--id", table.origin.name)
    # One table may refer to another by its id, as a card does to its account.
    known = found(options.id, columns) or found(_stored_ids(options), columns)
    known.sort(key=lambda name: (-table.frame[name].n_unique(), columns.index(name)))
    column = given = known[0] if known else None
    if column is None:
        taken = [*found(options.label_columns, columns), graph or ""]
        as_in_edges = [] if alone else [side.name for side in ends]
        column = node_ids.choose_id(table, named, taken, as_in_edges)
    if alone and (advice := node_ids.better_id(table, column, named)):
        if given is None:
            raise InputError(advice)
        note(advice)

    last = table.frame[column][-1] or ""
    is_total = last.casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    if is_total and not any((side == last).any() for side in ends):
        raise table.origin.error(
            table.frame.height - 1, f"{shown(last)} is a row of totals, not a node. Remove it."
        )
    return column


def join(base: Nodes, other: Nodes, options: Options) -> Nodes:
    """`base` with the columns of `other`, whose rows are about the same nodes."""
    where, added = other.origin.name, [c for c in other.frame.columns if c != other.id]
    if both := [name for name in added if find(name, base.frame.columns)]:
        raise InputError(
            f"{base.origin.name} and {where} both have a column {shown(both[0])} for the same "
            "nodes. Remove or rename one."
        )
    lost = locate(other.ids, base.ids).is_null()
    frame = with_plain_numbers(base.table, [base.id, *options.ignore])
    if (row := first(lost)) is not None:
        if options.unknown_nodes == "error":
            raise other.origin.error(row, unknown(other.ids[row], base, "rows"))
        verb = "Added" if options.unknown_nodes == "add" else "Dropped"
        nodes = counted(int(lost.sum()), "node")
        note(f"{verb} {nodes} of {where} that {base.origin.name} lacks.")
        if options.unknown_nodes == "add":
            frame = pl.concat([frame, other.ids.filter(lost).to_frame(base.id)], how="diagonal")
    rows = locate(frame[base.id], other.ids)
    cells = with_plain_numbers(other.table, [other.id, *options.ignore])
    frame = frame.hstack([cells[name].gather(rows) for name in added])
    note(f"{where} is joined to {base.origin.name} by id.")
    return replace(base, table=Table(frame, Origin(names_of([base.origin, other.origin])), True))


def unknown(key: str, nodes: Nodes, things: str, count: str = "") -> str:
    """The message about an id that no node has."""
    scope, _, id = key.rpartition(SCOPED)
    within = f" of {shown(scope)}" if scope else ""
    hint = "" if scope else node_ids.near_miss(id, nodes.ids)
    return (
        f"node {shown(id)}{within} is not in column {shown(nodes.id)} of {nodes.origin.name}"
        f"{count}.{hint} Pass --unknown-nodes drop to leave such {things} out, or "
        "--unknown-nodes add to add the nodes."
    )
