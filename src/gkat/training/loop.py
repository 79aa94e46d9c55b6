"""The training loop, for any module called as `network(x, graph, edge_attr)`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gkat.data import TRAIN, VAL, Encoded, Target
from gkat.errors import InputError
from gkat.kernels import Kernel
from gkat.training.batches import batch_source
from gkat.training.label_inputs import LabelInputs
from gkat.training.objective import decode, masked_loss, squared_error
from gkat.training.recipe import Recipe
from gkat.training.stopping import BestWeights, Criterion, RunningMean

MAX_GRAD_NORM = 1.0


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    error: float
    """The stopping criterion: 0 is perfect, and a constant guess scores about 1."""
    best: int
    """The epoch with the lowest error so far."""


def train(
    network: torch.nn.Module,
    data: Encoded,
    split: np.ndarray,
    targets: Sequence[Target],
    recipe: Recipe,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> list[Epoch]:
    """Train on the network's own device, and leave it in eval mode with its best weights.

    Only the recipe's training fields are read, and no test label. All randomness comes from
    torch's global generator: wrap the network's construction and this call in `seeded`.
    """
    labelled = ~np.isnan(data.y).all(axis=1)
    train_rows, val_rows = (np.flatnonzero(labelled & (split == part)) for part in (TRAIN, VAL))
    if len(train_rows) == 0:
        raise InputError("No training row has a label. Check the target column and the split.")
    device = _device_of(network)
    y = torch.tensor(data.y, dtype=torch.float32, device=device)
    source = batch_source(data, device)
    val_batches = list(source.batches(val_rows)) if len(val_rows) else []
    criterion = Criterion(data.y[train_rows], data.y[val_rows], targets)
    optimizer = _optimizer(network, recipe)
    best = BestWeights(network)
    mean = RunningMean(network, recipe.averaging * len(train_rows))
    history = []
    labels = None
    if recipe.label_inputs:
        labels = LabelInputs(np.where(split[:, None] == TRAIN, data.y, np.nan), targets, device)

    for number in range(1, recipe.epochs + 1):
        network.train()
        total, train_error, val_error = 0.0, y.new_zeros(len(targets)), y.new_zeros(len(targets))
        order = train_rows[torch.randperm(len(train_rows)).numpy()]
        if labels:
            order = labels.draw(number)
        for batch in source.batches(order, recipe.batch_size):
            truth = y[batch.rows]
            with torch.enable_grad():
                output = batch.through(network, labels and labels.without(order))
                loss = masked_loss(output, truth, targets)
                loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRAD_NORM)
            _require_finite(loss.item(), "the loss", number)
            _require_finite(norm.item(), "the gradient", number)
            optimizer.step()
            optimizer.zero_grad()
            mean.update(len(truth))
            total += loss.item() * len(truth)
            train_error += squared_error(output.detach(), truth, targets)

        network.eval()
        with torch.no_grad(), mean.in_place():
            for batch in val_batches:
                val_error += squared_error(
                    batch.through(network, labels and labels.all), y[batch.rows], targets
                )
            error = criterion(train_error.cpu().numpy(), val_error.cpu().numpy())
            _require_finite(error, "the validation error", number)
            best.offer(number, error)
        history.append(Epoch(number, total / len(train_rows), error, best.epoch))
        if on_epoch is not None:
            on_epoch(history[-1])
        if number - best.epoch >= recipe.patience:
            break

    best.restore()
    return history


@torch.no_grad()
def predict(
    network: torch.nn.Module,
    data: Encoded,
    targets: Sequence[Target],
    known: np.ndarray | None = None,
) -> list[np.ndarray]:
    """For each target: [rows, classes] probabilities, or [rows] values in its own units."""
    network.eval()
    source = batch_source(data, device := _device_of(network))

    def outputs(rows: np.ndarray, labels: torch.Tensor | None) -> torch.Tensor:
        return torch.cat([batch.through(network, labels).cpu() for batch in source.batches(rows)])

    labels = None if known is None else LabelInputs(known, targets, device)
    output = outputs(np.arange(data.num_rows), labels and labels.all)
    for rows in labels.folds() if labels else ():
        output[rows] = outputs(rows, labels.without(rows))
    if broken := int((~output.isfinite().all(dim=1)).sum()):
        raise InputError(
            f"The model's output is not finite for {broken:,} of {len(output):,} rows. "
            "Look for extreme values in the features and the edge weights."
        )
    return decode(output, targets)


def _device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def _optimizer(network: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    # Biases, gates, norm scales and a kernel's shape set levels, not capacity: they do not decay.
    level = {p for part in network.modules() if isinstance(part, Kernel) for p in part.parameters()}
    level |= {p for p in network.parameters() if p.ndim <= 1}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in level]},
        {"params": [p for p in network.parameters() if p in level], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=recipe.lr, weight_decay=recipe.weight_decay, foreach=True)


def _require_finite(value: float, what: str, epoch: int) -> None:
    if not math.isfinite(value):
        raise InputError(
            f"Training diverged: {what} is {value} in epoch {epoch}. Look for extreme values "
            "in the features, the edge weights and the targets, or try another seed."
        )
