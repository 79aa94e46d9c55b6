"""The pairs of nodes that a user asks about."""

from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.ids import rows_of
from gkat.data.node_words import thing
from gkat.data.origin import Origin
from gkat.data.parse.text import spell
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.edge_table import read_edge_table
from gkat.io.relational.infer import Roles
from gkat.io.relational.node_table import near_miss
from gkat.io.source import table_source
from gkat.io.tables.rows import Table
from gkat.words import counted, shown


def read_pairs(given: Any, data: Dataset, schema: Schema, required: bool = True) -> np.ndarray:
    """[2, P] rows of the nodes, from a table or from a list of pairs of ids. Unless they are
    `required`, an unknown node is -1."""
    return locate_pairs(*_ends(given, data, schema)[:2], data, required)


def read_dated_pairs(
    given: Any, data: Dataset, schema: Schema
) -> tuple[np.ndarray, pl.DataFrame, Origin]:
    """As `read_pairs`, with the table's other columns, one of which may be a time."""
    ends, origin, others = _ends(given, data, schema)
    return locate_pairs(ends, origin, data), others, origin


def _ends(
    given: Any, data: Dataset, schema: Schema
) -> tuple[list[pl.Series], Origin, pl.DataFrame]:
    if isinstance(given, list | tuple | np.ndarray):
        if any(isinstance(pair, str) or np.shape(pair) != (2,) for pair in given):
            raise InputError("pairs is a table, or a list of pairs of ids such as [('a', 'b')].")
        ends = [pl.Series([str(pair[side]) for pair in given], dtype=pl.String) for side in (0, 1)]
        return ends, Origin("pairs", np.arange(len(given)) + 1, unit="row"), pl.DataFrame()
    nodes = Table(spell(data.nodes.ids).unique(maintain_order=True).to_frame(), data.nodes.origin)
    source, roles = table_source(given, "pairs"), Roles(Options(), schema)
    table = read_edge_table("pairs", source, [nodes], [], roles, alone=True)
    ends, spec = list(table.endpoints), schema.relation
    if spec and spec.source and spec.target and thing(spec.source) != thing(spec.target):
        crossed = (thing(table.target), thing(table.source)) == (
            thing(spec.source),
            thing(spec.target),
        )
        ends = ends[::-1] if crossed else ends  # as item_id,user_id for a model of user,item
    return ends, table.origin, table.frame


def locate_pairs(
    ends: list[pl.Series], origin: Origin, data: Dataset, required: bool = True
) -> np.ndarray:
    """Where two types of node share an id, its column says which is meant."""
    assert data.pairs is not None
    ids, sides = spell(data.nodes.ids), data.pairs.sides
    free = ~sides.any(axis=0) if data.nodes.types is None else False

    def among(own: pl.Series, side: int) -> np.ndarray:
        nodes = np.flatnonzero(sides[side] | free)
        rows = rows_of([own], ids.gather(nodes))[0]
        if data.nodes.types is not None and (rows < 0).any():  # `type:id`, as gkat writes it
            keys = (data.nodes.types + ":" + ids).gather(nodes)
            rows = np.where(rows < 0, rows_of([own], keys)[0], rows)
        return np.append(nodes, -1)[rows]

    found = np.stack([among(own, side) for side, own in enumerate(ends)])
    if not data.directed and (lost := (found < 0).any(axis=0)).any() and ids.is_unique().all():
        turned = np.stack([among(own, 1 - side) for side, own in enumerate(ends)])
        found = np.where(lost & (turned >= 0).all(axis=0), turned, found)
    if required and (lost := (found < 0).any(axis=0)).any():
        row = int(lost.argmax())
        id, role = (ends[1][row], "target") if found[0, row] >= 0 else (ends[0][row], "source")
        cause = f"the graph has no node {shown(id)}."
        if id in ids:
            cause = f"no {role} of the model's links is called {shown(id)}, though another node is."
        advice = near_miss(id, ids) or " A new node needs an edge, or a row in a node table."
        count = f" {lost.sum():,} of {counted(len(ends[0]), 'pair')} name such a node." * (
            len(ends[0]) > 1
        )
        raise origin.error(row, cause + count + advice * (id not in ids))
    return found
