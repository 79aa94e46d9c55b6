"""The last hidden state of each node or graph, as a table."""

from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gkat.data import Dataset, Encoded
from gkat.data.origin import shown
from gkat.errors import InputError
from gkat.training.batches import Batch
from gkat.training.display import Display
from gkat.training.large.layerwise import layer_by_layer
from gkat.training.lookup import atom_names, node_names
from gkat.training.prediction import each_row, goes_by_layers
from gkat.training.run import Run


def embed(
    run: Run, data: Dataset, level: str | None, known_labels: str, display: Display
) -> tuple[pl.DataFrame, list[str]]:
    """The table of embeddings, and what was decided on the user's behalf."""
    _check_level(run, level)
    encoded, known, notes = run.inputs(data, known_labels, display)
    pool = not ((data.schema.target.level == "graph") and level == "node")
    states = torch.cat([_states(n, run, encoded, known, pool) for n in run.networks], 1).numpy()
    table = pl.DataFrame(states, [f"embedding_{i}" for i in range(states.shape[1])], orient="row")
    if pool:
        if data.unreadable is not None:
            table = pl.DataFrame([c.set(pl.Series(data.unreadable), None) for c in table])
        return _named(data, np.arange(data.num_rows), table), notes
    return _by_node(data, table), notes


def _check_level(run: Run, level: str | None) -> None:
    if level not in (None, "node", "graph"):
        raise InputError(f"level is node or graph, not {level!r}.")
    if level == "graph" and not (run.encoder.schema.target.level == "graph"):
        raise InputError(
            "The model predicts for nodes, so it has no embedding of a whole graph. "
            "Leave out --level (level in Python)."
        )


def _states(network: Any, run: Run, data: Encoded, known: np.ndarray | None, pool: bool) -> Tensor:
    def compute(batch: Batch, labels: Tensor | None) -> Tensor:
        given = batch.x, batch.graph, batch.edge_attr, *([] if labels is None else [labels])
        return batch.picked(network.embed(*given, pool=pool))

    if goes_by_layers(network, data, run.memory):
        return layer_by_layer(network, data, run.encoder.targets, known, run.memory, embed=True)
    return each_row(network, data, run.encoder.targets, known, compute)


def _by_node(data: Dataset, table: pl.DataFrame) -> pl.DataFrame:
    """A graph's nodes together, atoms as they were written. One with no nodes keeps a row."""
    assert data.batch is not None
    filled = np.bincount(data.batch, minlength=data.num_rows) > 0
    smiles = data.smiles
    if smiles is None:
        names, within = node_names(data).to_frame(), np.arange(data.num_nodes)
    else:
        names = atom_names(smiles.filter(filled).to_list())
        within = names["atom"].to_numpy()
    empty = np.flatnonzero(~filled)
    rows = np.concatenate([data.batch, empty])
    order = np.lexsort([np.pad(within, (0, len(empty))), rows])
    table = names.hstack(table)
    return _named(data, rows[order], table.vstack(table.clear(len(empty)))[order])


def _named(data: Dataset, rows: np.ndarray, table: pl.DataFrame) -> pl.DataFrame:
    if data.keys.name in table.columns:
        raise InputError(
            f"Two columns of the embeddings would be called {shown(data.keys.name)}. "
            "Rename the id column."
        )
    return pl.DataFrame([data.keys.gather(rows), *table])
