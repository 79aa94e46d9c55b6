"""How the data was read, as plain JSON values: what `gkat inspect` prints and the report shows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gkat.data.dataset import TEST, TRAIN, VAL, Dataset
from gkat.data.preprocessing.encoder import Encoder
from gkat.data.preprocessing.flags import Flags
from gkat.data.summary.columns import describe_columns, describe_matrices, try_inputs
from gkat.data.summary.shape import describe_shape
from gkat.data.summary.targets import describe_targets, possible_targets, try_targets
from gkat.errors import InputError
from gkat.notes import Note, collect_notes

Summary = dict[str, Any]


def summarise(data: Dataset, seed: int) -> Summary:
    """What training with this seed would make of the data.

    A cell that cannot be read raises, as in training. Data that reads well but cannot be learnt
    from, such as a single row, gets a warning.
    """
    try:
        with collect_notes() as notes:
            encoder, split = Encoder.fit(data, seed)
    except InputError as error:
        obstacle = f"Training would stop: {error}"
    else:
        return summarise_fitted(data, encoder, split, notes)
    data = _with_flags(data, Flags.fit(data))
    with collect_notes() as notes:
        targets, inputs = try_targets(data), try_inputs(data)
    columns = describe_columns(data, inputs, notes)
    rest = {
        "inputs": None,
        "targets": describe_targets(data, targets, None),
        "possible_targets": [] if data.targets.width else possible_targets(data),
        "split": None,
    }
    if not data.targets.width:
        obstacle = "There is no target, and training needs one."
        obstacle += " Name it with --target." * bool(rest["possible_targets"])
    return _summary(data, columns, rest, notes, [obstacle])


def summarise_fitted(
    data: Dataset, encoder: Encoder, split: np.ndarray, notes: Sequence[Note]
) -> Summary:
    """From what `Encoder.fit` returned."""
    data = _with_flags(data, encoder.matrix)
    inputs = {
        "node": encoder.node_columns,
        "edge": encoder.edge_columns,
        "graph": encoder.graph_columns,
    }
    columns = describe_columns(data, inputs, notes)
    parts = {"train": TRAIN, "val": VAL, "test": TEST}
    sizes = {name: int((split == part).sum()) for name, part in parts.items()}
    rest = {
        "inputs": {"node": encoder.node_width, "edge": encoder.edge_width},
        "targets": describe_targets(data, encoder.targets, split),
        "possible_targets": [],
        "split": {**sizes, "unused": len(split) - sum(sizes.values())},
    }
    untested = "No test row has a label, so the model gets no independent score."
    return _summary(data, columns, rest, notes, [untested] * (not sizes["test"]))


def _with_flags(data: Dataset, matrix: object) -> Dataset:
    """Columns that the model takes as one matrix are shown as one."""
    if not isinstance(matrix, Flags):
        return data
    others = matrix.others(data.node_columns)
    return replace(data, node_matrix=matrix.encode(data), node_columns=others)


def _summary(
    data: Dataset, columns: list[Summary], rest: Summary, notes: Sequence[Note], warnings: list[str]
) -> Summary:
    shape, targets = describe_shape(data), {target["name"]: target for target in rest["targets"]}
    for column in columns:
        if column["role"] == "target" and (target := targets.get(column["name"])):
            column["type"] = "category" if target["classes"] else "number"
            column["gaps"] = target["gaps"]
    if not shape["edges"]:
        warnings.append("No edge joins two nodes, so the graph adds nothing to their features.")
    elif 2 * shape["isolated_nodes"] > data.num_nodes:
        warnings.append(
            f"{shape['isolated_nodes']:,} of {data.num_nodes:,} nodes have no neighbour. "
            "Check that the edges are complete, and name the nodes by the same ids."
        )
    return {
        **shape,
        "columns": columns,
        "matrices": describe_matrices(data),
        **rest,
        "notes": list(dict.fromkeys([*data.notes, *(note.text for note in notes)])),
        "warnings": warnings,
    }
