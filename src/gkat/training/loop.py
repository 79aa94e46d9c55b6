"""The training loop, for any module called as `network(x, graph, edge_attr)`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gkat.data import TRAIN, VAL, Encoded, Target
from gkat.errors import InputError
from gkat.kernels import Kernel
from gkat.nn import GKAT
from gkat.training.batches import Batch
from gkat.training.calibration import calibrate
from gkat.training.label_inputs import LabelInputs, training_labels
from gkat.training.objective import (
    consistency_loss,
    masked_loss,
    out_width,
    prior_outputs,
    squared_error,
)
from gkat.training.prediction import device_of, predict, source_for
from gkat.training.recipe import Recipe
from gkat.training.stopping import BestWeights, Criterion, RunningMean

__all__ = ["Epoch", "predict", "train"]

MAX_GRAD_NORM = 1.0
TEACHER_RAMP = 100
"""Steps until the consistency loss has its whole weight: an early teacher knows little."""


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
    val_data: Encoded | None = None,
) -> list[Epoch]:
    """Train on the network's own device, and leave it in eval mode with its best weights.

    Only the recipe's training fields are read, and no test label. All randomness comes from
    torch's global generator: wrap the network's construction and this call in `seeded`.
    `val_data` has the same rows as `data`, and the later edges that only validation may see.
    """
    trainer = _Trainer(network, data, val_data or data, split, targets, recipe)
    best = BestWeights(network)
    history = []
    for number in range(1, recipe.epochs + 1):
        loss, train_error = trainer.learn(number)
        with torch.no_grad(), trainer.mean.in_place():
            val_error, factors = trainer.validate()
            error = trainer.criterion(train_error.cpu().numpy(), val_error.cpu().numpy())
            _require_finite(error, "the validation error", number)
            best.offer(number, error)
        if best.epoch == number:
            best_factors = factors
        history.append(Epoch(number, loss, error, best.epoch))
        if on_epoch is not None:
            on_epoch(history[-1])
        if number - best.epoch >= recipe.patience:
            break

    best.restore()
    if isinstance(network, GKAT) and best_factors is not None:
        network.scale_outputs(best_factors)
    return history


class _Trainer:
    """What lasts from one epoch to the next."""

    def __init__(
        self,
        network: torch.nn.Module,
        data: Encoded,
        val_data: Encoded,
        split: np.ndarray,
        targets: Sequence[Target],
        recipe: Recipe,
    ) -> None:
        labelled = ~np.isnan(data.y).all(axis=1)
        self.rows, self.val_rows = (np.flatnonzero(labelled & (split == p)) for p in (TRAIN, VAL))
        if len(self.rows) == 0:
            raise InputError("No training row has a label. Check the target column and the split.")
        self.network, self.targets, self.recipe = network, targets, recipe
        device = device_of(network)
        self.y = torch.tensor(data.y, dtype=torch.float32, device=device)
        self.source = source_for(network, data)
        self.grown = val_data is not data
        val_source = source_for(network, val_data) if self.grown else self.source
        self.val_batches = list(val_source.batches(self.val_rows))
        self.criterion = Criterion(data.y[self.rows], data.y[self.val_rows], targets)
        self.labels = None
        if recipe.label_inputs:
            self.labels = LabelInputs(training_labels(data.y, split), targets, device)
        if isinstance(network, GKAT):
            sample = next(self.source.batches(self._shuffled()))
            network.fit_scales(sample.x, sample.graph, sample.edge_attr)
            network.head.bias.data.copy_(prior_outputs(data.y[self.rows], targets))
        self.optimizer = _optimizer(network, recipe)
        self.mean = RunningMean(network, recipe.averaging * recipe.passes * len(self.rows))
        self.teacher: Tensor | None = None
        self.step = 0

    def learn(self, epoch: int) -> tuple[float, Tensor]:
        """An epoch's mean loss, and each target's squared error as a sum over the training rows."""
        self.network.train()
        total, error, seen = 0.0, self.y.new_zeros(len(self.targets)), 0
        for _ in range(self.recipe.passes):
            for batch, labels in self._pass():
                truth = self.y[batch.rows]
                with torch.enable_grad():
                    whole = batch.whole(self.network, labels)
                    output = batch.picked(whole)
                    loss = masked_loss(output, truth, self.targets)
                    (loss + self._inconsistency(whole)).backward()
                norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRAD_NORM)
                _require_finite(loss.item(), "the loss", epoch)
                _require_finite(norm.item(), "the gradient", epoch)
                self.optimizer.step()
                self.optimizer.zero_grad()
                self.step += 1
                self.mean.update(len(truth) if labels is None else len(self.rows))
                total, seen = total + loss.item() * len(truth), seen + len(truth)
                error += squared_error(output.detach(), truth, self.targets)
        return total / seen, error * (len(self.rows) / seen)

    def validate(self) -> tuple[Tensor, Tensor | None]:
        """Each target's summed squared error, and the factors of the outputs that it assumes."""
        self.network.eval()
        labels, y = self.labels.all if self.labels else None, self.y[self.val_rows]
        outputs = [self.y.new_zeros(0, out_width(self.targets))]
        for batch in self.val_batches:
            whole = batch.whole(self.network, labels)
            outputs.append(batch.picked(whole))
            if self.recipe.consistency:
                # The teacher trains the network, so it must not know later edges.
                own = next(self.source.batches(self.val_rows))
                self.teacher = own.whole(self.network, labels) if self.grown else whole
        output = torch.cat(outputs)
        if not isinstance(self.network, GKAT):
            return squared_error(output, y, self.targets), None
        factors = calibrate(output, y, self.targets)
        return squared_error(output * factors, y, self.targets), factors

    def _pass(self) -> Iterator[tuple[Batch, Tensor | None]]:
        rows = self.labels.draw(self.step + 1) if self.labels else self._shuffled()
        for batch in self.source.batches(rows, self.recipe.batch_size):
            yield batch, self.labels.without(rows) if self.labels else None

    def _shuffled(self) -> np.ndarray:
        return self.rows[torch.randperm(len(self.rows)).numpy()]

    def _inconsistency(self, output: Tensor) -> Tensor | float:
        """Under dropout, every node should still agree with the last validation pass."""
        if self.teacher is None:
            return 0.0
        weight = self.recipe.consistency * min(1, self.step / TEACHER_RAMP)
        return weight * consistency_loss(output, self.teacher, self.targets)


def _optimizer(network: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    # Biases, gates, norm scales and a kernel's shape set levels, not capacity: they do not decay.
    level = {p for part in network.modules() if isinstance(part, Kernel) for p in part.parameters()}
    level |= {p for p in network.parameters() if p.ndim <= 1}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in level]},
        {"params": [p for p in network.parameters() if p in level], "weight_decay": 0.0},
    ]
    return torch.optim.Adam(groups, lr=recipe.lr, weight_decay=recipe.weight_decay, fused=True)


def _require_finite(value: float, what: str, epoch: int) -> None:
    if not math.isfinite(value):
        raise InputError(
            f"Training diverged: {what} is {value} in epoch {epoch}. Look for extreme values "
            "in the features, the edge weights and the targets, or try a lower lr or another seed."
        )
