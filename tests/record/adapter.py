"""The one place where the record calls the code that it judges."""

from dataclasses import replace

import numpy as np
import polars as pl

import gkat
from gkat.data import Encoder
from gkat.io import as_dataset

_STORED = ("id_name", "directed", "targets", "matrix", "edge_count")
_COLUMNS = ("node_columns", "edge_columns", "graph_columns")
_ARRAYS = ("edge_index", "batch", "edge_weight", "x", "edge_attr", "y")


def fetch(arguments):
    """What is read, by name. `refused` lists the steps that raised an `InputError`."""
    try:
        if "graph" in arguments:
            data = as_dataset(arguments.pop("graph"), **arguments)
        else:
            data = gkat.read(**arguments)
    except gkat.InputError:
        return {"refused": ["read"]}
    found = {"ids": data.ids.to_list(), "counts": [data.num_nodes, data.num_edges], "refused": []}
    # Data with nothing to learn gets a made-up target, so that its columns are encoded too.
    made_up = pl.DataFrame({"made up": np.arange(data.num_rows) * 37 % 101 + 0.5})
    for step in "fit", "fit with a made-up target":
        try:
            encoder, split = Encoder.fit(data, 0)[:2]
            encoder = encoder.without_text()  # The release left free text out.
            encoded, stored = encoder.transform(data), encoder.schema.to_json()
            stored |= encoder.to_json()
        except gkat.InputError:
            found["refused"].append(step)
            schema = replace(data.schema, target=replace(data.schema.target, kind=None))
            data = replace(data, targets=made_up, schema=schema)
        else:
            found |= {"split": split, "encoder": {key: stored[key] for key in _STORED + _COLUMNS}}
            return found | {name: getattr(encoded, name) for name in _ARRAYS}
    return found
