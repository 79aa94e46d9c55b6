"""How the data was read, as plain JSON values: what `gkat inspect` prints and the report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gkat.data.dataset import Dataset
from gkat.data.preprocessing.choose import Chooser
from gkat.data.preprocessing.columns import Column
from gkat.data.preprocessing.encoder import Encoder
from gkat.data.preprocessing.matrices import Flags
from gkat.data.summary.columns import describe_columns, describe_matrices
from gkat.data.summary.shape import describe_shape
from gkat.data.summary.targets import PARTS, describe, possible_targets, try_targets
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
    data = _with_flags(data, Flags.fit(data.nodes))
    with collect_notes() as notes:
        targets = try_targets(data)
        inputs = {chooser.table: chooser.choose_all() for chooser in Chooser.for_tables(data, {})}
    rest = {
        "inputs": None,
        "targets": [describe(data, target, None) for target in targets],
        "possible_targets": [] if data.targets.width else possible_targets(data),
        "split": None,
    }
    if not data.targets.width:
        advice = " Name it with --target." if rest["possible_targets"] else ""
        obstacle = f"There is no target, and training needs one.{advice}"
    return _summary(data, inputs, rest, notes, [obstacle])


def summarise_fitted(
    data: Dataset, encoder: Encoder, split: np.ndarray, notes: Sequence[Note]
) -> Summary:
    """From what `Encoder.fit` returned, and the notes that it made."""
    data = _with_flags(data, encoder.matrix)
    inputs = {
        "node": encoder.node_columns,
        "edge": encoder.edge_columns,
        "graph": encoder.graph_columns,
    }
    sizes = {name: int((split == part).sum()) for name, part in PARTS.items()}
    rest = {
        "inputs": {"node": encoder.node_width, "edge": encoder.edge_width},
        "targets": [describe(data, target, split) for target in encoder.targets],
        "possible_targets": [],
        "split": {**sizes, "unused": len(split) - sum(sizes.values())},
    }
    untested = "No test row has a label, so the model gets no independent score."
    return _summary(data, inputs, rest, notes, [] if sizes["test"] else [untested])


def _with_flags(data: Dataset, matrix: object) -> Dataset:
    """Columns that the model takes as one matrix are shown as one."""
    if not isinstance(matrix, Flags):
        return data
    others = matrix.taken_from(data).nodes
    return replace(data, nodes=replace(others, matrix=matrix.encode(data.nodes)))


def _summary(
    data: Dataset,
    inputs: Mapping[str, Sequence[Column]],
    rest: Summary,
    notes: Sequence[Note],
    warnings: list[str],
) -> Summary:
    columns = describe_columns(data, inputs, notes)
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
