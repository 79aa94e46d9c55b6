"""Running a trained network over data, so that no node is shown its own label."""

from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoded, Target
from gkat.errors import InputError
from gkat.nn import GKAT
from gkat.training.batches import Batch, PackedGraphs, WholeGraph, batch_source
from gkat.training.footprint import whole_graph_bytes
from gkat.training.label_inputs import LabelInputs
from gkat.training.large.layerwise import layer_by_layer
from gkat.training.large.planning import ONLY, can_be_split
from gkat.training.memory import Memory
from gkat.training.objective import decode


def predict(
    network: torch.nn.Module,
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None = None,
    memory: Memory | None = None,
) -> list[np.ndarray]:
    """For each target: [rows, classes] probabilities, or [rows] values in its own units."""
    if memory is not None and goes_by_layers(network, data, memory):
        require_finite(output := layer_by_layer(network, data, targets, known, memory))
    else:
        output = each_row(network, data, targets, known, lambda b, y: b.through(network, y))
    return decode(output, targets)


def goes_by_layers(network: torch.nn.Module, data: Encoded, memory: Memory) -> TypeGuard[GKAT]:
    """Whether the graph is too large to predict at once."""
    if data.batch is not None:
        return False
    # As if for training, so that a graph which was trained in parts is predicted in parts.
    if not memory.shortage(data, whole_graph_bytes(network, data, training=True)):
        return False
    if can_be_split(network):
        return True
    if memory.given and (why := memory.shortage(data, whole_graph_bytes(network, data, False))):
        raise InputError(f"{why}. Prediction layer by layer needs {ONLY}.")
    return False


@torch.no_grad()
def each_row(
    network: torch.nn.Module,
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None,
    compute: Callable[[Batch, Tensor | None], Tensor],
) -> Tensor:
    """`compute(batch, labels)` over all the data, in its order, on the CPU."""
    network.eval()
    source = source_for(network, data)

    def outputs(rows: np.ndarray, labels: Tensor | None) -> Tensor:
        return torch.cat([compute(batch, labels).cpu() for batch in source.batches(rows)])

    labels = None if known is None else LabelInputs(known, targets, device_of(network))
    output = outputs(np.arange(data.num_rows), labels.all if labels else None)
    if labels:
        for rows in labels.folds():
            output[rows] = outputs(rows, labels.without(rows))
    require_finite(output)
    return output


def one_row(
    network: torch.nn.Module,
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None,
    row: int,
) -> tuple[Batch, Tensor | None]:
    """The batch of one row, and the labels that `each_row` shows the network for it."""
    batch = next(source_for(network, data).batches(np.array([row])))
    if known is None:
        return batch, None
    labels = LabelInputs(known, targets, device_of(network))
    fold = next((rows for rows in labels.folds() if row in rows), None)
    return batch, labels.all if fold is None else labels.without(fold)


def require_finite(output: Tensor) -> None:
    if broken := int((~output.isfinite().all(dim=1)).sum()):
        raise InputError(
            f"The model's output is not finite for {broken:,} of {len(output):,} rows. "
            "Look for extreme values in the features and the edge weights."
        )


def source_for(network: torch.nn.Module, data: Encoded) -> WholeGraph | PackedGraphs:
    returns = network.embedding.steps if isinstance(network, GKAT) else 0
    return batch_source(data, device_of(network), returns)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device
