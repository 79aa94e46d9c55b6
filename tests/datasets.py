import json

import numpy as np
import polars as pl

from gkat.data import Dataset, Encoder, Schema
from gkat.data.dataset import GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable
from gkat.data.schema import TargetSpec


def from_arrays(
    num_nodes,
    edge_index=None,
    ids=None,
    targets=None,
    *,
    node_columns=None,
    node_matrix=None,
    edge_columns=None,
    batch=None,
    unreadable=None,
    task=None,
    directed=False,
    split=None,
):
    """A `Dataset` with exactly these edges. With `batch`, the ids are those of its graphs."""
    index = np.zeros((2, 0), np.int64) if edge_index is None else edge_index
    ids = row_numbers(num_nodes) if ids is None else ids
    node_ids = ids if batch is None else row_numbers(num_nodes)
    return Dataset.of(
        Schema(target=TargetSpec(kind=task), directed=directed),
        NodeTable(node_ids, pl.DataFrame(node_columns), matrix=node_matrix),
        Edges([EdgeTable(index, columns=pl.DataFrame(edge_columns))], repeats="absent"),
        None if batch is None else GraphTable(ids, batch, unreadable=unreadable),
        targets=pl.DataFrame(targets),
        split=split,
    )


def through_json(encoder):
    """The encoder and its schema as a run folder would give them back."""
    stored = json.dumps([encoder.to_json(), encoder.schema.to_json()], allow_nan=False)
    state, schema = json.loads(stored)
    return Encoder.from_json(state, Schema.from_json(schema))
