"""Running a trained network over data, so that no node is shown its own label."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from gkat.data import Encoded, Target
from gkat.errors import InputError
from gkat.nn import GKAT
from gkat.training.batches import Batch, PackedGraphs, WholeGraph, batch_source
from gkat.training.label_inputs import LabelInputs
from gkat.training.objective import decode


def predict(
    network: torch.nn.Module,
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None = None,
) -> list[np.ndarray]:
    """For each target: [rows, classes] probabilities, or [rows] values in its own units."""
    output = each_row(network, data, targets, known, lambda b, labels: b.through(network, labels))
    return decode(output, targets)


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
