"""The edge types of a `HeteroData`. Models walk every edge both ways, so mirrors are left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.edges import Edges, EdgeTable
from gkat.data.schema import EdgeSpec, Schema
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.io.pyg import as_array
from gkat.notes import note
from gkat.words import listed, shown

Store = Mapping[str, Any]
Key = tuple[str, str, str]
"""The sources' type, the relation and the targets' type."""
EDGE_INPUTS = ("edge_attr", "edge_weight")


def edge_indices(stores: Mapping[Key, Store]) -> dict[Key, np.ndarray]:
    indices = {}
    for key, store in stores.items():
        if not store:  # Merely looking an edge type up adds it to a HeteroData.
            continue
        if not isinstance(index := as_array(store.get("edge_index")), np.ndarray):
            raise InputError(f"{key} has no edge_index. Set it, as a dense [2, E] tensor.")
        if index.size and (index.ndim != 2 or len(index) != 2):
            raise InputError(f"edge_index of {key} must be [2, E], but its shape is {index.shape}.")
        indices[key] = arrays.numeric(index, f"edge_index of {key}").reshape(2, index.size // 2)
    return indices


def read_relations(
    stores: Mapping[Key, Store],
    indices: Mapping[Key, np.ndarray],
    rows: Mapping[str, range],
    options: Options,
    schema: Schema | None,
) -> tuple[Edges, dict[str, EdgeSpec]]:
    """The graph is directed if some relation within one node type is."""
    if not (indices or schema):
        raise InputError("The HeteroData has no edges. Give an edge type an edge_index.")
    ignore = schema.ignore if schema else options.ignore
    targets = schema.target.named if schema else options.target
    tables = {
        key: _table(key, stores[key], _linked(key, index, rows), ignore, targets)
        for key, index in indices.items()
    }
    names = _as_trained(tables, schema) if schema else _chosen(tables, options.relation)
    within = [key for key in names if key[0] == key[2]]
    symmetric = [key for key in within if _mirrors(tables[key], tables[key])]
    directed = schema.directed if schema else options.directed or symmetric != within
    for key in () if directed else symmetric:
        tables[key] = tables[key].take(np.flatnonzero(np.less_equal(*tables[key].index)))
    several = len(schema.edges if schema else names) > 1
    kept = {name: _named(tables[key], name, several, targets) for key, name in names.items()}
    specs = {name: _spec(key, kept[name]) for key, name in names.items()}
    if schema:
        kept = {name: kept.get(name, _empty(name, spec)) for name, spec in schema.edges.items()}
    edges = Edges(list(kept.values()), both_ways=not directed, by_relation=several)
    return edges, schema.edges if schema else specs


def _linked(key: Key, index: np.ndarray, rows: Mapping[str, range]) -> np.ndarray:
    """Between the rows of all nodes."""
    sides = []
    for name, side in zip(key[::2], index, strict=True):
        what = f"edge_index of {key}, at {shown(name)}"
        checked = arrays.endpoints(np.stack([side, side]), len(rows[name]), what)
        sides.append(checked[0] + rows[name].start)
    return np.stack(sides).astype(np.int32)


def _table(
    key: Key, store: Store, index: np.ndarray, ignore: Sequence[str], targets: Sequence[str]
) -> EdgeTable:
    size, weight, columns = index.shape[1], None, list[pl.Series]()
    for name in (name for name in (*EDGE_INPUTS, *targets) if name in store and name not in ignore):
        values: Any = as_array(store[name])
        values = values if isinstance(values, np.ndarray) else values.toarray()
        if name == "edge_weight":
            weight = arrays.weights(values, size, f"{name} of {key}")
        elif values.ndim not in (1, 2) or len(values) != size:
            raise InputError(
                f"{name} of {key} needs a row for each of {size} edges, not {values.shape}."
            )
        elif name == "edge_attr":
            values = arrays.numeric(values, f"{name} of {key}").astype(np.float64)
            columns.extend(arrays.named_columns(values, name))
        else:
            columns.extend(arrays.named_columns(values, name))
    return EdgeTable(index, weight, pl.DataFrame(columns))


def _chosen(tables: Mapping[Key, EdgeTable], asked: str | None) -> dict[Key, str]:
    """The relations to keep, each under its own name or, if that is shared, PyG's long one."""
    kept: list[Key] = []
    for key in sorted(tables, key=lambda k: (asked not in (k[1], "__".join(k)), _is_reverse(k))):
        if not _repeats(key, kept, tables):
            kept.append(key)
    if mirrors := ["__".join(key) for key in tables if key not in kept]:
        note(f"Each relation is walked both ways, so its mirror is left out: {listed(mirrors)}.")
    uses = Counter(key[1] for key in kept)
    short = {key for key in kept if uses[key[1]] == 1 and "__".join(key) != asked}
    return {key: key[1] if key in short else "__".join(key) for key in tables if key in kept}


def _as_trained(tables: Mapping[Key, EdgeTable], schema: Schema) -> dict[Key, str]:
    names = {
        key: name
        for key in tables
        for name in (key[1], "__".join(key))
        if name in schema.edges and schema.edges[name].sides in ([], list(key[::2]))
    }
    others = (key for key in tables if key not in names and len(tables[key]))
    if unseen := ["__".join(key) for key in others if not _repeats(key, list(names), tables)]:
        raise InputError(
            f"The model knows the relations {listed(list(schema.edges))}, not {listed(unseen)}. "
            "Remove those from the data, or train again."
        )
    if absent := [name for name in schema.edges if name not in names.values()]:
        note(f"The data has no edges of {listed(absent)}, which training had.")
    return names


def _is_reverse(key: Key) -> bool:
    return key[1].startswith("rev_")


def _repeats(key: Key, kept: Sequence[Key], tables: Mapping[Key, EdgeTable]) -> bool:
    opposite = (other for other in kept if (other[2], other[0]) == key[::2])
    return any(_mirrors(tables[key], tables[other]) for other in opposite)


def _mirrors(table: EdgeTable, other: EdgeTable) -> bool:
    """Whether it has the other's edges reversed, and no value on them that the other lacks."""
    names = table.columns.columns
    if len(table) != len(other) or not set(names) <= set(other.columns.columns):
        return False
    if table.weight is not None and other.weight is None:
        return False

    def in_order(own: EdgeTable, index: np.ndarray) -> pl.DataFrame:
        weight = [] if table.weight is None else [own.weight]
        cells = [*index, *weight, *(own.columns[name] for name in names)]
        return pl.DataFrame({str(i): cell for i, cell in enumerate(cells)}).sort(pl.all())

    return in_order(table, table.index[::-1]).equals(in_order(other, other.index))


def _named(table: EdgeTable, name: str, several: bool, targets: Sequence[str]) -> EdgeTable:
    """One relation's first feature need not mean what another's does."""
    own = {c: f"{name}.{c}" for c in table.columns.columns if several and c not in targets}
    return replace(table, columns=table.columns.rename(own), relation=name, name=name)


def _spec(key: Key, table: EdgeTable) -> EdgeSpec:
    """As if it were a table, which is how a service is given more edges."""
    source, target = f"{key[0]}_id", f"{key[2]}_id"
    if source == target:
        source, target = f"source_{source}", f"target_{target}"
    weight = None if table.weight is None else "weight"
    columns = [source, target, *filter(None, [weight]), *table.columns.columns]
    return EdgeSpec(columns, source, target, weight, sides=[key[0], key[2]])


def _empty(name: str, spec: EdgeSpec) -> EdgeTable:
    inputs = [c for c in spec.columns if c not in (spec.source, spec.target, spec.weight)]
    columns = pl.DataFrame(schema=dict.fromkeys(inputs, pl.Float64))
    weight = np.zeros(0) if spec.weight else None
    return EdgeTable(np.zeros((2, 0), np.int32), weight, columns, relation=name, name=name)
