"""PyG's `TemporalData`, and a `HeteroData` with examples, as the tables that they stand for."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.pairs import LINKS
from gkat.data.splits import SplitBy
from gkat.errors import InputError
from gkat.io.arrays import endpoints, named_columns
from gkat.io.options import Options
from gkat.io.pyg import as_array

_TIMES = ("time", "t", "timestamp", "edge_time")


def stands_for_tables(options: Options) -> bool:
    obj = options.path
    return _is_events(obj) or (options.examples is not None and hasattr(obj, "edge_types"))


def as_tables(options: Options, training: bool) -> Options:
    obj, options = options.path, replace(options, path=None)
    return _of_events(obj, options, training) if _is_events(obj) else _of_types(obj, options)


def _is_events(obj: Any) -> bool:
    return all(hasattr(obj, name) for name in ("src", "dst", "t", "num_events"))


def _of_events(obj: Any, options: Options, training: bool) -> Options:
    """Its next links are predicted, unless `y` is named as the target or there are examples."""
    names = {"source": "src", "target": "dst", "time": "t", "msg": "msg"}
    names |= {"y": "y"} if "y" in options.target or not training else {}
    columns = [c for name, own in names.items() for c in _columns(obj, own, name, obj.num_events)]
    options = replace(options, edges={"events": pl.DataFrame(columns)})
    if not training or options.examples is not None:
        return options
    options = replace(options, split_by=options.split_by or SplitBy("time", "time"))
    if options.target:
        return options
    return replace(options, task=options.task or LINKS, repeats=options.repeats is not False)


def _of_types(obj: Any, options: Options) -> Options:
    """A relation that only mirrors another is left out, since both of its nodes reach an event."""
    nodes, edges = {}, {}
    for name, store in obj.node_items():
        size = int(store.num_nodes or 0)
        ids = pl.Series("id", np.arange(size))
        nodes[name] = pl.DataFrame([ids, *_columns(store, "x", "x", size), *_times(store, size)])
    for (source, relation, target), store in obj.edge_items():
        forward = relation.removeprefix("rev_")
        if forward != relation and (target, forward, source) in obj.edge_types:
            continue
        name = f"{source}_{relation}_{target}"
        size = max(len(nodes[source]), len(nodes[target]))
        ends = endpoints(np.asarray(as_array(store.edge_index)), size, f"edge_index of {name}")
        columns = [pl.Series(f"from_{source}_id", ends[0]), pl.Series(f"to_{target}_id", ends[1])]
        for attribute in ("edge_attr", "edge_weight"):
            columns += _columns(store, attribute, attribute, len(ends[0]))
        edges[name] = pl.DataFrame([*columns, *_times(store, len(ends[0]))])
    return replace(options, nodes=nodes, edges=edges)


def _times(store: Any, rows: int) -> list[pl.Series]:
    return [own for name in _TIMES for own in _columns(store, name, "time", rows)][:1]


def _columns(store: Any, attribute: str, name: str, rows: int) -> list[pl.Series]:
    if (values := as_array(getattr(store, attribute, None))) is None:
        return []
    if values.ndim not in (1, 2) or values.shape[0] != rows:
        raise InputError(
            f"{attribute} must have {rows:,} rows, not the shape {list(values.shape)}."
        )
    dense = values if isinstance(values, np.ndarray) else values.toarray()
    return named_columns(dense, name).get_columns()
