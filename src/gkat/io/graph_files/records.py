"""Nodes and edges that arrive one at a time, each with attributes of its own, as two tables."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gkat.data.ids import in_order_of_appearance
from gkat.data.limits import check_graph_size, check_table_size
from gkat.data.names import WEIGHTS, find_any, fold
from gkat.data.origin import Origin, first
from gkat.data.parse.text import is_missing
from gkat.errors import InputError
from gkat.io.arrays import MAX_WEIGHT
from gkat.io.tables.rows import Table, bad_name
from gkat.notes import note
from gkat.words import counted, listed, shown

Columns = dict[str, pl.Series]
SECOND_GRAPH = (
    "a second graph starts here, but a file is read as one graph. Save each in a file of its own, "
    "or pass many graphs as tables, with --graphs."
)


@dataclass(frozen=True, eq=False)
class GraphFile:
    """What each reader of a whole graph gives."""

    nodes: Table
    """The first column is `id`, which is unique and in the file's order."""
    edges: Table
    """`source`, `target`, `weight` if there is one, then the rest. Repeated edges stay."""
    directed: bool
    """What the file declares."""
    both_ways: bool | pl.Series
    """Whether each row of `edges` stands for both directions, or which rows do."""
    weight: str | None
    """The column of `edges` that holds the weights."""
    numbered: bool = False
    """The nodes are the rows of a matrix, which a table may list in order."""


@dataclass(eq=False)
class Records:
    """The nodes or the edges of a file."""

    file: str
    noun: str
    lines: list[int] = field(default_factory=list)
    own: dict[str, dict[int, str]] = field(init=False)
    """What the format itself defines, such as `id`, by row."""
    cells: dict[str, dict[int, str]] = field(default_factory=dict)
    repeats: dict[str, dict[int, list[str]]] = field(default_factory=dict)
    """All the values of an attribute that one row gives several times."""

    def __post_init__(self) -> None:
        names = ("id",) if self.noun == "node" else ("source", "target", "directed")
        self.own = {name: {} for name in names}

    def open(self, line: int) -> int:
        self.lines.append(line)
        return len(self.lines) - 1

    def add(self, row: int, name: str, value: str) -> None:
        column = self.cells.get(name)
        if column is None:
            self.cells[name] = {row: value}
        elif row not in column:
            column[row] = value
        else:
            self.repeats.setdefault(name, {}).setdefault(row, [column[row]]).append(value)

    def add_column(self, name: str, cells: dict[int, str]) -> None:
        free = _unused(f"attribute_{name}", self.cells) if name in self.cells else name
        if free != name:
            note(f"{self.file}: the second {self.noun} attribute {shown(name)} is {shown(free)}.")
        self.cells[free] = cells

    def drop_counter(self, name: str) -> None:
        """networkx numbers parallel edges, unless the user has named them."""
        if all(map(str.isdigit, self.cells.get(name, {}).values())):
            self.drop([name])

    def drop(self, names: Iterable[str]) -> list[str]:
        """Remove attributes, and name those that were there."""
        return [name for name in names if self.cells.pop(name, None) is not None]

    @property
    def origin(self) -> Origin:
        return Origin(self.file, np.array(self.lines, dtype=np.int64), decimal=".")

    def series(self, cells: dict[int, str]) -> pl.Series:
        values = list(map(cells.get, range(len(self.lines))))
        return pl.Series(values, dtype=pl.String).str.strip_chars().replace("", None)

    def required(self, name: str) -> pl.Series:
        column = self.series(self.own[name])
        if (row := first(column.is_null())) is not None:
            raise self.origin.error(
                row, f"the {self.noun} has no {name}. Give it one, or remove the {self.noun}."
            )
        return column

    def attributes(self) -> Columns:
        self.check_size(len(self.cells))
        columns: Columns = {}
        for name, cells in self.cells.items():
            if cause := bad_name([name]):
                raise self.origin.error(min(cells), cause)
            lists = self.repeats.get(name, {})
            if width := _vector_width(cells, lists):
                self.check_size(len(columns) + width)
                for i in range(width):
                    part = self.series({row: values[i] for row, values in lists.items()})
                    columns[_unused(f"{name}_{i}", self.cells, columns)] = part
            else:
                joined = {row: "; ".join(dict.fromkeys(values)) for row, values in lists.items()}
                columns[name] = self.series(cells | joined)
        return {name: cells for name, cells in columns.items() if cells.null_count() < len(cells)}

    def check_size(self, columns: int) -> None:
        """A small file makes a huge table if each row has attributes that the others lack."""
        check_table_size(len(self.lines), columns, f"The {self.noun} table of {self.file}")


def _vector_width(cells: dict[int, str], lists: dict[int, list[str]]) -> int:
    """The length of an attribute's lists, if they are all as long and hold numbers."""
    widths = {len(values) for values in lists.values()}
    if len(widths) != 1 or len(lists) < len(cells):
        return 0
    flat = pl.Series([value for values in lists.values() for value in values])
    return 0 if flat.cast(pl.Float64, strict=False).has_nulls() else widths.pop()


def _unused(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name


def note_drawing(file: str, names: list[str]) -> None:
    if names:
        note(
            f"{file}: left out {listed(list(dict.fromkeys(names)))}, as part of the drawing and "
            "not of the data."
        )


def note_graph_attributes(file: str, names: list[str]) -> None:
    if names:
        note(f"{file}: the attributes of the whole graph are not used: {listed(names)}.")


def weigh_by_value(edges: Records) -> None:
    """Pajek, Gephi and Newman's files call the weight `value`."""
    if "value" not in edges.cells or find_any(WEIGHTS, list(edges.cells)):
        return
    values = _known(edges.series(edges.cells["value"])).drop_nulls().cast(pl.Float64, strict=False)
    if "value" not in edges.repeats and values.is_between(0, MAX_WEIGHT).fill_null(False).all():
        edges.cells["weight"] = edges.cells.pop("value")
        note(f"{edges.file}: the edges' 'value' is their weight, as column 'weight'.")
    else:
        note(
            f"{edges.file}: the edges' 'value' is a feature and not a weight, since it is not "
            "always a number of 0 or more."
        )


def _known(weights: pl.Series) -> pl.Series:
    """With null for NaN and NA. An infinite weight is a fault, not a missing value."""
    return weights.set(
        is_missing(weights) & ~weights.str.contains("(?i)inf").fill_null(False), None
    )


def assemble(
    nodes: Records, edges: Records, directed: bool | None, mirror_undirected: bool = False
) -> GraphFile:
    """`directed` is what the file says of an edge that does not speak for itself.

    With `mirror_undirected`, an undirected edge runs both ways even among directed ones.
    """
    file, origin = nodes.file, nodes.origin
    check_graph_size(len(nodes.lines), len(edges.lines), file)
    ids, pair = nodes.required("id"), {name: edges.required(name) for name in ("source", "target")}
    if (row := first(~ids.is_first_distinct())) is not None:
        raise origin.error(
            row,
            f"the node id {shown(ids[row])} is already on line "
            f"{nodes.lines[ids.to_list().index(ids[row])]}. Give each node an id of its own.",
        )
    if ids.is_empty():
        ids, origin = in_order_of_appearance(*pair.values()), Origin(file, decimal=".")
        if ids.is_empty():
            raise InputError(f"{file} has no nodes.")
        note(f"{file} declares no nodes, so the nodes are those of its edges.")

    # Exporters repeat the id as a label, which would make a feature of numeric ids.
    about_nodes = {
        name: cells
        for name, cells in nodes.attributes().items()
        if fold(name) not in ("id", "label", "name") or not cells.equals(ids)
    }
    about_edges = {
        name: cells
        for name, cells in edges.attributes().items()
        if name not in pair or not cells.equals(pair[name])
    }
    own = dict(pair)
    if weight := find_any(WEIGHTS, list(about_edges)):
        # Gephi and networkx both take a missing weight as 1.
        weights = _known(about_edges.pop(weight))
        if missing := weights.null_count():
            note(f"{file} gives no weight for {counted(missing, 'edge')}, so 1 is used.")
        own["weight"] = weights.fill_null("1")

    one_way = _directions(edges, bool(directed))
    if mixed := one_way.any() and not one_way.all():
        own["directed"] = one_way.cast(pl.String)
        effect = "the directed ones" if mirror_undirected else "all of them"
        note(
            f"{file} mixes directed and undirected edges, and edge column 'directed' tells them "
            f"apart. With --directed, {effect} run only from source to target."
        )
    if edges.own["directed"]:
        directed = one_way.any()
    return GraphFile(
        _table({"id": ids}, about_nodes, "node", origin),
        _table(own, about_edges, "edge", edges.origin),
        directed=bool(directed),
        both_ways=~one_way if mixed and mirror_undirected else directed is False,
        weight="weight" if weight else None,
    )


def _directions(edges: Records, default: bool) -> pl.Series:
    said = edges.series(edges.own["directed"])
    words = said.str.to_lowercase()
    if (row := first(~words.is_in(["true", "false", "1", "0"]))) is not None:
        raise edges.origin.error(
            row, f"'directed' is {shown(said[row])}. Write true or false, or 1 or 0."
        )
    return words.is_in(["true", "1"]).fill_null(default)


def _table(own: Columns, others: Columns, noun: str, origin: Origin) -> Table:
    columns = dict(own)
    for name, cells in others.items():
        free = _unused(f"attribute_{name}", others) if name in own else name
        if free != name:
            note(
                f"{origin.name}: the {noun} attribute {shown(name)} is column {shown(free)}, "
                f"since each {noun} has its own {name} too."
            )
        columns[free] = cells
    return Table(pl.DataFrame(columns), origin, has_header=True)
