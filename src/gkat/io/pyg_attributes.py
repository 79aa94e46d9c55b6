"""What a PyG `Data` holds beside `x`, `y` and the other usual names, as after `from_networkx`."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gkat.data.names import unused, words
from gkat.errors import InputError
from gkat.io import arrays
from gkat.notes import note
from gkat.words import listed, shown

_BOOKKEEPING = ("num_nodes", "num_edges", "batch", "ptr")
# Parts of a split, and numbers of rows, would give away which rows are held out.
_NO_INPUTS = {"mask", "masks", "idx", "index", "split", "train", "val", "valid", "test"}


@dataclass(eq=False)
class Attributes:
    nodes: dict[str, pl.DataFrame] = field(default_factory=dict)
    edges: dict[str, pl.DataFrame] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    """Those that do not have a row for each node or for each edge."""
    alike: bool = False
    """Whether there are as many nodes as edges, so that a length does not tell which it is."""

    def take_targets(self, names: Sequence[str]) -> pl.DataFrame:
        if wrong := [name for name in names if name not in self.nodes]:
            raise InputError(
                f"{listed(wrong)} has no value for each node or edge. Store the target as y."
            )
        return beside(pl.DataFrame(), {name: self.nodes.pop(name) for name in dict.fromkeys(names)})

    def take_weight(self) -> np.ndarray | None:
        """What networkx calls the weight, if it can be one."""
        column = self.edges.get("weight", pl.DataFrame()).get_column("weight", default=None)
        if column is None or not column.dtype.is_numeric():
            return None
        if not column.is_between(0, arrays.MAX_WEIGHT).all():
            return None
        del self.edges["weight"]
        missing = (
            f" 1 is used where it is NaN ({column.null_count():,})." if column.has_nulls() else ""
        )
        note(f"The attribute 'weight' is the edge weight.{missing}")
        return column.fill_null(1).cast(pl.Float64).to_numpy()

    def choose(self, named: Sequence[str], has_x: bool, has_edge_attr: bool) -> None:
        """Whoever has built `x` or `edge_attr` has chosen the inputs, and names any others."""
        for name in named:
            if name not in self.nodes and name not in self.edges:
                known = listed([*self.nodes, *self.edges]) or "nothing"
                raise InputError(f"inputs takes {known} for this PyG data, not {shown(name)}.")
        spare = []
        for noun, table, chosen in ("node", self.nodes, has_x), ("edge", self.edges, has_edge_attr):
            for name in [name for name in table if chosen and name not in named]:
                spare.append(name)
                del table[name]
            if table:
                note(f"The {noun} attributes {listed(list(table))} are inputs.")
        if self.alike and self.nodes:
            note(
                f"There are as many edges as nodes, and {listed(list(self.nodes))} are taken to be "
                "of the nodes. Put edge_ before the name of one that is of the edges."
            )
        if spare:
            note(f"Not used: {listed(spare)}. Pass inputs= to gkat.read to make one an input.")
        if self.others:
            note(
                f"Not used: {listed(self.others)}. An input has a value for each node or edge, "
                "and a split is train_mask, val_mask and test_mask."
            )


def beside(frame: pl.DataFrame, attributes: dict[str, pl.DataFrame]) -> pl.DataFrame:
    columns = list(frame)
    for column in (column for each in attributes.values() for column in each):
        columns.append(column.alias(unused(column.name, [c.name for c in columns])))
    return pl.DataFrame(columns)


def names_of(graphs: Sequence[Any], usual: Container[str]) -> list[str]:
    keys = (
        graph.keys() if hasattr(graph, "keys") else getattr(graph, "__dict__", ())
        for graph in graphs
    )
    names = {name for each in keys for name in each}
    return sorted(n for n in names if n not in usual and n not in _BOOKKEEPING and n[:1] != "_")


def sort_out(
    graphs: Sequence[Any],
    names: Sequence[str],
    counts: tuple[list[int], list[int]],
    as_array: Callable[[Any], Any],
) -> Attributes:
    """`counts` are the nodes of each graph, and its edges."""
    found = Attributes(alike=counts[0] == counts[1])
    for name in names:
        parts = [_rows(getattr(graph, name, None), as_array) for graph in graphs]
        lengths = [len(part) for part in parts]
        # Where there are as many nodes as edges, PyG too goes by the name.
        of_edges = lengths == counts[1] and (
            lengths != counts[0] or "edge" in name or name == "weight"
        )
        filled = [part for part in parts if len(part)]
        alike = len({(part.shape[1:], part.dtype.kind == "U") for part in filled}) == 1
        if alike and (of_edges or lengths == counts[0]) and _NO_INPUTS.isdisjoint(words(name)):
            table = found.edges if of_edges else found.nodes
            table[name] = arrays.named_columns(np.concatenate(filled), name)
        else:
            found.others.append(name)
    return found


def _rows(value: Any, as_array: Callable[[Any], Any]) -> np.ndarray:
    """Numbers or text in one or two dimensions. Anything else has no rows."""
    if isinstance(value, list) and all(isinstance(part, list) for part in value):
        text = [cell for part in value for cell in part if isinstance(cell, str)]
        value = text or value  # A `Batch` keeps a list of text for each graph.
    try:
        rows = as_array(value)
    except (ValueError, TypeError, RuntimeError):
        rows = None
    fits = isinstance(rows, np.ndarray) and rows.ndim in (1, 2) and rows.dtype.kind in "biufU"
    return rows if fits else np.empty(0)
