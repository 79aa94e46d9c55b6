"""A table with a row for each node: its ids, and the edges, features and tables that name them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from gkat.data.ids import coverage, locate
from gkat.data.names import ID_LIKE, IDS, find, find_any, fold, found, require, stems
from gkat.data.node_words import thing
from gkat.data.origin import Origin, first, names_of
from gkat.data.parse.numbers import infer_numbers
from gkat.data.parse.text import spell
from gkat.data.schema import NodeSpec
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.infer import Roles, read_unsettled, with_text
from gkat.io.source import Source
from gkat.io.tables.comments import SIGN, outline, settle_doubtful
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, shown

SCOPED = "\x1f"


@dataclass(frozen=True, eq=False, kw_only=True)
class Nodes(Table):
    id: str
    name: str = "nodes"
    scope: str | None = None
    """The column within whose values the ids are distinct, if they are not so overall."""
    joined: bool = False

    @classmethod
    def of(cls, table: Table, id: str, graph: str | None = None) -> "Nodes":
        return cls(with_text(table, id, graph).frame, table.origin, id=id)

    @property
    def ids(self) -> pl.Series:
        return self.frame[self.id]

    @property
    def keys(self) -> pl.Series:
        return self.ids if self.scope is None else self.frame[self.scope] + SCOPED + self.ids

    def spec(self, roles: Roles) -> NodeSpec:
        return NodeSpec([c for c in self.frame.columns if not find_any(roles.labels, [c])], self.id)


def read_node_table(source: Source, roles: Roles) -> Table:
    """`settle_id` settles its rows that start like a comment, once the edges are known."""
    known = [*IDS, *roles.labels, *roles.id_names]
    return read_unsettled(source, [*known, *(re.split("[.:]", name)[-1] for name in known)])


def settle_id(
    table: Table, endpoints: Sequence[pl.Series], graph: str | None, alone: bool, roles: Roles
) -> Nodes:
    """With the column of ids chosen. Only a table that is `alone` must fit all `endpoints`."""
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
        column = choose_id(table, named, taken, as_in_edges)
    if alone and (advice := better_id(table, column, named)):
        if given is None:
            raise InputError(advice)
        note(advice)

    def is_name(cells: pl.Series) -> pl.Series:
        """A row that was put aside with `#` has an id like the others, which no edge names."""
        linked = spell(table.frame[column]).is_in(pl.concat(endpoints).implode()).fill_null(False)
        signed = cells.str.starts_with("#").fill_null(False)
        if (signed & linked).any():
            return cells.is_not_null()
        usual = set(map(outline, cells.filter(~signed).drop_nulls().head(1000)))
        bare = cells.filter(signed).str.replace(SIGN, "")
        return ~(
            signed & cells.str.replace(SIGN, "").is_in([c for c in bare if outline(c) in usual])
        )

    table = settle_doubtful(table, is_name)
    nodes = Nodes.of(table, column, graph)
    last = nodes.ids[-1] or ""
    is_total = last.casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    if is_total and not any((side == last).any() for side in endpoints):
        raise table.origin.error(
            table.frame.height - 1, f"{shown(last)} is a row of totals, not a node. Remove it."
        )
    return nodes


def join(base: Nodes, other: Nodes, options: Options) -> Nodes:
    """`base` with the columns of `other`, whose rows are about the same nodes."""
    where, added = other.origin.name, [c for c in other.frame.columns if c != other.id]
    if both := [name for name in added if find(name, base.frame.columns)]:
        raise InputError(
            f"{base.origin.name} and {where} both have a column {shown(both[0])} for the same "
            "nodes. Remove or rename one."
        )
    lost = locate(other.ids, base.ids).is_null()
    frame = with_plain_numbers(base, [base.id, *options.ignore])
    if (row := first(lost)) is not None:
        if options.unknown_nodes == "error":
            raise other.origin.error(row, unknown(other.ids[row], base, "rows"))
        verb = "Added" if options.unknown_nodes == "add" else "Dropped"
        nodes = counted(int(lost.sum()), "node")
        note(f"{verb} {nodes} of {where} that {base.origin.name} lacks.")
        if options.unknown_nodes == "add":
            frame = pl.concat([frame, other.ids.filter(lost).to_frame(base.id)], how="diagonal")
    rows = locate(frame[base.id], other.ids)
    cells = with_plain_numbers(other, [other.id, *options.ignore])
    frame = frame.hstack([cells[name].gather(rows) for name in added])
    note(f"{where} is joined to {base.origin.name} by id.")
    origin = Origin(names_of([base.origin, other.origin]))
    return replace(base, frame=frame, origin=origin, joined=True)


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
    hint = "" if scope else near_miss(id, nodes.ids)
    return (
        f"node {shown(id)}{within} is not in column {shown(nodes.id)} of {nodes.origin.name}"
        f"{count}.{hint} Pass --unknown-nodes drop to leave such {things} out, or "
        "--unknown-nodes add to add the nodes."
    )


def choose_id(
    table: Table, named: pl.Series, taken: list[str], likely: list[str], noun: str = "node"
) -> str:
    """The id column: by a usual or a `likely` name, or else the one that the `named` ids fit."""
    free = [name for name in table.frame.columns if name not in taken]
    if usual := find_any(IDS, free):
        return usual
    if not free:
        raise InputError(f"{table.origin.name} has no column left for the {noun} ids. Add one.")
    if likely:  # One of several tables: a column of other values may hold more of the ids.
        free = [name for name in free if table.frame[name].is_unique().all()] or free
        free = found(likely, free) or [name for name in free if ID_LIKE.search(name)] or free
    name = max(free, key=lambda n: (coverage(table.frame[n], named), table.frame[n].n_unique()))
    note(f"Column {shown(name)} is taken as the {noun} id. Pass --id to name another.")
    return name


def better_id(table: Table, name: str, named: pl.Series) -> str | None:
    """Advice, if the edges fit another column of distinct values better than the id column."""
    own = coverage(table.frame[name], named)
    if own == 1:
        return None
    fits = {
        column.name: coverage(column, named)
        for column in table.frame
        if column.name != name and column.n_unique() >= 0.95 * len(column)
    }
    best = max(fits, key=lambda n: fits[n], default=None)
    if best is None or fits[best] <= max(own, 0.5):
        return None
    return (
        f"The edges fit column {shown(best)} of {table.origin.name} ({fits[best]:.0%} of their "
        f"ids) better than {shown(name)} ({own:.0%}): pass --id {best}."
    )


def check_ids(
    table: Table, name: str, keys: pl.Series | None = None, advice: str = "", noun: str = "node"
) -> None:
    """No id is empty, and no id, or else none of the `keys`, stands twice."""
    ids, origin = table.frame[name], table.origin
    keys = ids if keys is None else keys
    if (row := first(ids.is_null())) is not None:
        raise origin.error(
            row, f"the id in column {shown(name)} is empty. Fill it in, or remove the row."
        )
    if (row := first(~keys.is_first_distinct())) is not None:
        lines = origin.lines
        earlier = "" if lines is None else f" on {origin.unit} {lines[keys.index_of(keys[row])]}"
        raise origin.error(
            row,
            f"the id {shown(ids[row])} in column {shown(name)} is already{earlier or ' taken'}. "
            + (advice or f"Keep one row a {noun}, or pass --id to name another column."),
        )


def loose(ids: pl.Series) -> pl.Series:
    """One key for the spellings of an id: `7`, `07` and `7.0`; `1e+05` and `100000`; any case."""
    text = ids.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    spelt = text.str.contains(r"^\d(?:\.\d+)?e\+\d+$").fill_null(False)
    whole = text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    text = whole.zip_with(spelt & whole.is_not_null(), text)
    return text.str.replace(r"\.0+$|[.,:;]$", "").str.strip_chars_start("0")


def near_miss(value: str, ids: pl.Series) -> str:
    """A hint at an id that a spreadsheet or a typist has spelt another way."""
    row = first(loose(ids) == loose(pl.Series([value]))[0])
    return "" if row is None else f" It has {shown(ids[row])}, but ids must match exactly."


def owner(column: str, tables: Sequence[Nodes], literal: bool = False) -> int | None:
    """The one table that an edge column is named after, as `from_account` is after accounts.csv.

    Unless `literal`, `item_id` is also named after movies.csv.
    """
    meant = None if literal else thing(column)

    for fits in (
        lambda table: fold(table.id) == fold(column),
        lambda table: stems(column) & stems(f"{table.name} {table.id}"),
        lambda table: meant is not None and meant in (thing(table.name), thing(table.id)),
    ):
        if len(found := [i for i, table in enumerate(tables) if fits(table)]) == 1:
            return found[0]
    return None
