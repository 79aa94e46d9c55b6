"""Node types that have no target, and so get no prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.names import find, fold
from gkat.data.parse.text import as_text
from gkat.data.schema import NODE_TABLE
from gkat.notes import note
from gkat.words import counted, listed, shown

_TYPES = ("nodetype", "ntype", "vertextype", "entitytype", "bipartite")
_PERHAPS_TYPES = ("type", "kind", "label", "labels", "entity")
_MOST = 12
"""A column under any other name may give this many types."""
_EXPECTED = 5
"""A value with no label is chance unless it would have had this many, at the others' rate."""


@dataclass(frozen=True)
class Untargeted:
    """The `types` in `column` of which no node had this target. The fields are stored."""

    target: str
    column: str
    types: list[str]

    def rows(self, data: Dataset) -> np.ndarray:
        if (types := _types(data, self.column)) is None:
            return np.zeros(data.num_rows, bool)
        return types.is_in(self.types).fill_null(False).to_numpy()

    def reason(self) -> str:
        where = "the type" if self.column == NODE_TABLE else f"the {shown(self.column)}"
        return f"No node of {where} {listed(self.types)} had a {shown(self.target)} in training"

    def announce(self, data: Dataset) -> None:
        if size := int(self.rows(data).sum()):
            advice = f"train with --ignore {self.column}"
            if self.column == NODE_TABLE:
                advice = "label some of them, or give their table the labelled table's columns"
            note(
                f"{self.reason()}, so the prediction is empty for {counted(size, 'node')}. "
                f"To predict for them too, {advice}."
            )


def find_untargeted(data: Dataset, target: str, labelled: np.ndarray) -> list[Untargeted]:
    """Types come from the node tables, or from a column of one table that holds several."""
    if data.rows is not data.nodes or labelled.all():
        return []
    frame, found = data.nodes.columns, []
    if data.row_tables is not None and (types := _unlabelled(data.row_tables, labelled, 0)):
        found.append(Untargeted(target, NODE_TABLE, types))
    for name in (column.name for column in frame if _may_give_types(column)):
        values, certain = as_text(frame[name]), fold(name) in _TYPES
        named = certain or fold(name) in _PERHAPS_TYPES
        types = _unlabelled(values, labelled, 0 if certain else _EXPECTED)
        # A `type` may as well say `train` or `test`, but then both have the same columns. New
        # accounts may lack a column too, so under any other name each side must have its own.
        needed = 0 if certain else 1 if named else 2
        apart = [t for t in types if _own_columns(frame, values == t, labelled) >= needed]
        if not named and any(own.rows(data)[values.is_in(apart).arg_true()].all() for own in found):
            continue  # It repeats what another column or the tables have said.
        if apart:
            found.append(Untargeted(target, name, apart))
        if named and (alike := [t for t in types if t not in apart]):
            note(
                f"No node whose {shown(name)} is {listed(alike)} has a {shown(target)}, so no "
                "score speaks for their predictions. If they are another type of node, rename "
                "the column node_type, and those predictions will be empty."
            )
    return found


def node_types(
    data: Dataset, untargeted: Sequence[Untargeted]
) -> tuple[np.ndarray, list[str | None]]:
    """Each node's type as a number, and the names of those. Without any, all nodes are of one."""
    types = data.nodes.types
    if types is None and untargeted:
        types = _types(data, untargeted[0].column)
    if types is None:
        return np.zeros(data.num_nodes, np.int64), [None]
    names = types.cast(pl.String).unique().sort(nulls_last=False)
    numbers = types.cast(pl.String).rank("dense").fill_null(0) - (not names.has_nulls())
    return numbers.cast(pl.Int64).to_numpy(), names.to_list()


def _may_give_types(column: pl.Series) -> bool:
    if fold(column.name) in _TYPES + _PERHAPS_TYPES:
        return True
    return column.dtype == pl.String and not column.has_nulls() and column.n_unique() <= _MOST


def _types(data: Dataset, column: str) -> pl.Series | None:
    if column == NODE_TABLE:
        return None if data.row_tables is None else data.row_tables.cast(pl.String)
    name = find(column, data.nodes.columns.columns)
    return None if name is None else as_text(data.nodes.columns[name])


def _unlabelled(values: pl.Series, labelled: np.ndarray, expected: int) -> list[str]:
    table = pl.DataFrame({"type": values.cast(pl.String), "labelled": labelled}).drop_nulls()
    sizes = table.group_by("type").agg(pl.len(), pl.col("labelled").any()).sort("type")
    rate = labelled.sum() / max(sizes.filter("labelled")["len"].sum(), labelled.sum())
    return sizes.filter(~pl.col("labelled"), pl.col("len") * rate >= expected)["type"].to_list()


def _own_columns(frame: pl.DataFrame, rows: pl.Series, labelled: np.ndarray) -> int:
    """How many of two sides, these rows and the labelled, fill a column that the other lacks."""
    filled = frame.select(pl.all().is_not_null())
    own, others = (np.array(filled.filter(part).mean().row(0)) for part in (rows, labelled))
    return sum(int(((a > 0.5) & (b == 0)).any()) for a, b in ((own, others), (others, own)))
