"""One table with a row for each node: its header, its id column, and what is joined to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from gkat.data.ids import locate
from gkat.data.names import IDS, find, found, require
from gkat.data.origin import Origin, counted, first, shown
from gkat.data.parse.numbers import infer_numbers
from gkat.data.stacking import names_of
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational import node_ids
from gkat.io.relational.headers import read_cells
from gkat.io.relational.infer import Inference
from gkat.io.source import Source
from gkat.io.tables.table import Table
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


def read_node_table(source: Source, roles: Inference) -> Table:
    return read_cells(source, [*IDS, *roles.labels, *roles.id_names])


def settle_id(
    table: Table, endpoints: Sequence[pl.Series], graph: str | None, alone: bool, roles: Inference
) -> tuple[Table, str]:
    """The table with text for ids, and their column. Only one `alone` must fit all `endpoints`."""
    named = pl.concat([side.gather_every(len(side) // 10_000 + 1) for side in endpoints]).unique()
    columns = [name for name in table.frame.columns if name != graph]
    if alone and roles.options.id and graph is None:
        require(roles.options.id[0], columns, "--id", table.origin.name)
    # One table may refer to another by its id, as a card does to its account.
    known = next(filter(None, (found(names, columns) for names in roles.ids)), [])
    known.sort(key=lambda name: (-table.frame[name].n_unique(), columns.index(name)))
    column = given = known[0] if known else None
    if column is None:
        taken = [*found(roles.labels, columns), graph or ""]
        as_in_edges = [] if alone else [side.name for side in endpoints]
        column = node_ids.choose_id(table, named, taken, as_in_edges)
    if alone and (advice := node_ids.better_id(table, column, named)):
        if given is None:
            raise InputError(advice)
        note(advice)

    table = node_ids.with_text(table, column, graph)
    last = table.frame[column][-1] or ""
    is_total = last.casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    if is_total and not any((side == last).any() for side in endpoints):
        raise table.origin.error(
            table.frame.height - 1, f"{shown(last)} is a row of totals, not a node. Remove it."
        )
    return table, column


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


def with_plain_numbers(table: Table, skip: Sequence[str]) -> pl.DataFrame:
    """The cells with a decimal point, since only their own file shows what its marks mean."""
    frame, origin = table.frame, table.origin
    if origin.decimal != "," and origin.separator != ";":
        return frame
    for column in (column for column in frame if column.dtype == pl.String):
        marked = column.str.contains("[.,]").fill_null(False)
        if not marked.any() or any(find(name, [column.name]) for name in skip):
            continue
        if (values := infer_numbers(column, origin)) is not None:
            frame = frame.with_columns(values.cast(pl.String).zip_with(marked, column))
    return frame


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
