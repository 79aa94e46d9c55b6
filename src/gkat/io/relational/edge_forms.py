"""Tables that hold a graph in another form than a row for each edge and a cell for each value."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.names import find
from gkat.data.origin import Origin, first
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.tables.rows import Table, all_text
from gkat.io.tables.typed import table_of_columns
from gkat.notes import note
from gkat.words import counted, shown

AS_LISTED = "If each row is an edge, pass --edge-source column_1 --edge-target column_2."
_ONE_A_ROW = "Write one edge a row, below the header source,target."
_CYTOSCAPE = r"^(.+?) \(([^()]+)\) (.+)$"


def from_matrix(table: Table, nodes: Sequence[Table]) -> tuple[Table, pl.Series] | None:
    """The edges of an adjacency matrix, and its nodes, some of which may have no edge."""
    name, (height, width) = table.origin.name, table.frame.shape
    if width < 3 or (table.has_header and table.frame.columns[0] != "column_1"):
        return None
    frame, ids, labelled = _without_labels(table)
    if table.has_header and not labelled:
        return None
    if frame.height != frame.width:
        if width > 3 and height > 2 and _sparse(table.frame.head(1000)):
            raise InputError(
                f"{name} looks like a matrix, but with {height:,} rows and {width:,} columns it "
                f"is no adjacency matrix. {_ONE_A_ROW} {AS_LISTED}"
            )
        return None
    if np.isnan(values := _numbers(frame)).any():
        return None
    signs = [_binary(values), (values == values.T).all(), not values.diagonal().any()]
    if sum(signs) < (2 if width == 3 else 1) - (labelled and width > 3):
        if width > 5 and ids is None:
            raise InputError(
                f"{name} has as many rows as columns, so it may be an adjacency matrix. If it is, "
                f"put the nodes' ids in a first row and a first column. {AS_LISTED}"
            )
        return None
    ids = _numbered(len(values), nodes, name) if ids is None else ids
    note(f"{name} is read as the adjacency matrix of {counted(len(ids), 'node')}.")
    rows, columns = values.nonzero()
    edges = {"source": ids.gather(rows), "target": ids.gather(columns)}
    if not signs[0]:
        edges["weight" if values.min() >= 0 else "value"] = pl.Series(values[rows, columns])
    origin = table.origin.take(rows + height - len(values))
    return Table(pl.DataFrame(edges), origin, has_header=True), ids


def _without_labels(table: Table) -> tuple[pl.DataFrame, pl.Series | None, bool]:
    """The cells of a square matrix, any ids, and whether those stand both above and beside it."""
    frame, below = table.frame, int(not table.has_header)
    if frame.height - frame.width not in (-1, 0, 1):
        return frame, None, False
    frame = all_text(table).frame
    top = pl.Series(frame.columns if table.has_header else frame.row(0), dtype=pl.String)
    side = frame.to_series()
    corner = top[:1].cast(pl.Float64, strict=False).has_nulls() and top[1:].is_unique().all()
    # R calls the column of row 1 `V1` or `X1`.
    names = top[1:], top[1:].str.replace(r"^[VX](\d)", "$1")
    if corner and any(side[below:].equals(each) for each in names):
        return frame[below:, 1:].fill_null("0"), side[below:], True
    if frame.height == frame.width + 1 and top.is_unique().all() and not top.has_nulls():
        return frame[1:], top, False
    if frame.height == frame.width - 1 > 3 and side.is_unique().all() and _sparse(frame):
        return frame[:, 1:], side, False
    return frame, None, False


def _numbers(frame: pl.DataFrame) -> np.ndarray:
    text = pl.all().str.to_lowercase().replace({"true": "1", "false": "0"}).str.replace(",", ".")
    return frame.select(text.cast(pl.Float64, strict=False)).to_numpy()


def _sparse(frame: pl.DataFrame) -> bool:
    """Whether the cells, beside any row labels, are numbers with too many zeros to be ids."""
    values = _numbers(frame)
    values = values[:, 1:] if frame.width > 4 and frame.to_series().is_unique().all() else values
    zeros = values == 0
    often = min(zeros[:, 0].mean(), zeros[:, 1].mean(), zeros.mean()) >= 0.25
    wide = often and frame.width > 4 and not np.isnan(values).any()
    return bool(wide) or _binary(values)


def _binary(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _numbered(count: int, nodes: Sequence[Table], name: str) -> pl.Series:
    columns = [column for table in nodes for column in all_text(table).frame]
    for start in 0, 1:
        ids = pl.int_range(start, start + count, eager=True).cast(pl.String)
        if not nodes or any(ids.is_in(column.implode()).all() for column in columns):
            return ids
    raise InputError(
        f"{name} is an adjacency matrix of {count:,} rows, but {nodes[0].origin.name} does not "
        "number as many nodes. Put the nodes' ids in a first row and a first column of the matrix."
    )


def from_edge_index(table: Table, nodes: Sequence[Table]) -> Table:
    """A row of sources above a row of targets, as PyG keeps them."""
    frame, name = table.frame, table.origin.name
    if table.has_header or frame.height not in (2, 3) or frame.width < 4:
        return table
    values, cells = _numbers(frame), frame.transpose()
    if frame.height == 3:
        if frame.width >= 10 and (values[:2] % 1 == 0).all():
            raise InputError(
                f"{name} looks like an edge index, with a column for each edge, but it has three "
                f"rows. {_ONE_A_ROW} {AS_LISTED}"
            )
        return table
    source, target = map(set, cells)
    columns = [column for other in nodes for column in all_text(other).frame]
    known = any(pl.concat(cells).is_in(column.implode()).all() for column in columns)
    alike = known or 2 * len(source & target) >= min(len(source), len(target))
    whole = (values % 1 == 0).all() and values.min() >= 0
    if None in source | target or not (whole or (alike and np.isnan(values).all())):
        return table
    if frame.width >= (6 if alike else 10):
        note(f"{name} is read as an edge index: a row of sources above a row of targets.")
        if whole and not all(map(str.isdigit, source | target)):  # as numpy.savetxt writes them
            cells = pl.DataFrame(map(spell, pl.DataFrame(values.T)))
        cells.columns = ["source", "target"]
        return Table(cells, Origin(name, np.arange(1, frame.width + 1), unit="column"), True)
    if not whole or values.max() <= 2 * frame.width:
        raise InputError(
            f"{name} may hold two edges, or be an edge index with a column for each edge. "
            f"{_ONE_A_ROW} {AS_LISTED}"
        )
    return table


def from_dicts(table: Table, as_listed: bool) -> Table:
    """networkx ends each row with a Python dict of the edge's attributes."""
    frame, origin = table.frame, table.origin
    if table.has_header or frame.width < 3:
        return table
    dicts = [bool(re.match(r"\{['\"}]", cell or "")) for cell in frame.row(0)]
    if not dicts[2]:
        if dicts[-1] and origin.separator == " " and not as_listed:
            raise origin.error(
                0,
                "the row has more than two words before its dict, so the names seem to hold "
                f"spaces. Write the list again with delimiter=','. {AS_LISTED}",
            )
        return table
    cells = frame.select(pl.concat_str(frame.columns[2:], separator=",", ignore_nulls=True))
    parsed = {}
    for text in (texts := cells.to_series()).unique(maintain_order=True):
        plain = re.sub(r"\bnp\.\w+\(([^()]*)\)|\bnp\.(True|False)_", r"\1\2", text)
        try:
            parsed[text] = dict(ast.literal_eval(re.sub(r"(?<=: )nan\b", "None", plain)))
        except (ValueError, SyntaxError, TypeError, RecursionError):
            cause = f"{shown(text)} is not a dict of plain values."
            advice = "Write one column a value, below a header."
            raise origin.error(first(texts == text) or 0, f"{cause} {advice}") from None
    rows, columns = [parsed[text] for text in texts], []
    for key in dict.fromkeys(key for row in parsed.values() for key in row):
        name = f"attribute_{key}" if find(str(key), ["source", "target"]) else str(key)
        default = 1 if key == "weight" else None
        columns.append(pl.Series(name, [row.get(key, default) for row in rows], pl.Object))
    pair = frame.to_series(0).alias("source"), frame.to_series(1).alias("target")
    return table_of_columns([*pair, *columns], origin, has_header=True)


def is_cytoscape(columns: Sequence[str]) -> bool:
    return {"SUID", "name", "interaction"} <= set(columns)


def from_cytoscape(table: Table) -> Table:
    """Cytoscape's edge table names an edge `source (interaction) target`, and has no more."""
    if not is_cytoscape(table.frame.columns):
        return table
    parts = spell(table.frame["name"]).str.extract_groups(_CYTOSCAPE).struct.unnest()
    if parts.to_series().has_nulls():
        return table
    note(
        f"{table.origin.name} is an edge table of Cytoscape. Each edge's source and target are "
        "taken from its name, and Cytoscape's own columns are left out."
    )
    own = "SUID", "name", "selected", "shared name", "shared interaction"
    frame = table.frame.drop(own, strict=False).with_columns(
        source=parts.to_series(0), target=parts.to_series(2), interaction=parts.to_series(1)
    )
    return replace(table, frame=frame)
