"""What lasts from one epoch to the next, and the steps that change it."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gkat.data import TRAIN, VAL, Encoded, Target
from gkat.errors import InputError
from gkat.kernels import Kernel
from gkat.nn import GKAT
from gkat.training.calibration import calibrate
from gkat.training.device import PRECISIONS, random_state, seeded, set_random_state
from gkat.training.feed import Part, Step, WholeFeed
from gkat.training.label_inputs import training_labels
from gkat.training.large.feed import SampledFeed
from gkat.training.memory import Memory
from gkat.training.objective import (
    consistency_loss,
    masked_loss,
    out_width,
    prior_outputs,
    squared_error,
)
from gkat.training.prediction import device_of
from gkat.training.progress import State
from gkat.training.recipe import Recipe
from gkat.training.stopping import Criterion, RunningMean
from gkat.training.team import Team

MAX_GRAD_NORM = 1.0
TEACHER_RAMP = 100
"""Steps until the consistency loss has its whole weight: an early teacher knows little."""
_LOOK_EVERY = 100  # steps, on a device that would have to stop for a look at the loss


class Diverged(InputError):
    pass


class Trainer:
    """`views` are the data as training and as validation may see it."""

    def __init__(
        self,
        network: Any,
        views: tuple[Encoded, Encoded],
        split: np.ndarray,
        targets: Sequence[Target],
        recipe: Recipe,
        team: Team,
        memory: Memory,
    ) -> None:
        self.y = y = views[0].y
        labelled = ~np.isnan(y).all(axis=1)
        self.rows, val_rows = (np.flatnonzero(labelled & (split == p)) for p in (TRAIN, VAL))
        if len(self.rows) == 0:
            raise InputError("No training row has a label. Check the target column and the split.")
        self.network, self.targets, self.recipe, self.team = network, targets, recipe, team
        self.device = device_of(network)
        known = training_labels(y, split) if recipe.label_inputs else None
        parts = Part(views[0], self.rows), Part(views[1], val_rows)
        task = network, parts, known, targets, recipe, team
        self.feed = SampledFeed(*task, memory) if recipe.batch_nodes else WholeFeed(*task)
        self.criterion = Criterion(y[self.rows], y[self.feed.val_rows], targets)
        if isinstance(network, GKAT):
            self.feed.fit_scales()
            network.head.bias.data.copy_(prior_outputs(y[self.rows], targets))
        self.forward = team.together(_OnBatches(network, team.size > 1))
        self.optimizer = _optimizer(network, recipe)
        # Small gradients would vanish in float16, so its loss is scaled up.
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=recipe.precision == "fp16")
        self.mean = RunningMean(network, recipe.averaging * self.feed.epoch_rows)
        self.teacher: Tensor | None = None
        self.step = 0

    def learn(self, epoch: int) -> tuple[float, Tensor]:
        """An epoch's mean loss, and each target's squared error as a sum over the training rows."""
        self.network.train()
        sums, seen = torch.zeros(1 + len(self.targets), device=self.device), 0
        norms = torch.zeros((), device=self.device)
        for step in self.feed.epoch(self.step):
            sums += self.backward(step)
            norms += self.update(step)
            seen += len(step.rows)
            # All processes have the same gradient, so they all stop here.
            if (norms.is_cpu or self.step % _LOOK_EVERY == 0) and not norms.isfinite():
                break
        sums = self.team.total(sums) / seen
        _require_finite(loss := sums[0].item(), "the loss", epoch)
        _require_finite(norms.item(), "the gradient", epoch)
        if self.scaler.get_scale() < 1:  # Else every step would be skipped, with no word of it.
            raise Diverged(
                f"Training diverged: the gradient overflows float16 in epoch {epoch}, even with no "
                "scaling. Start afresh with --precision bf16 or fp32."
            )
        return loss, sums[1:] * len(self.rows)

    def backward(self, step: Step) -> Tensor:
        """Leaves the gradients of all the step's rows. Returns the loss and the errors of this
        process's, summed."""
        batch, team = step.batch, self.team
        own, together = ((~np.isnan(self.y[r])).sum() for r in (team.share(step.rows), step.rows))
        truth = self._truth(batch.rows)
        with torch.enable_grad(), self._own_randomness():
            with self._autocast():
                whole = self.forward(batch, step.labels)
            output = batch.picked(whole)
            # The processes' gradients are averaged, whatever their numbers of labels.
            loss = masked_loss(output, truth, self.targets) * (own / together)
            self.scaler.scale(loss * team.size + self._inconsistency(whole)).backward()
        errors = squared_error(output.detach(), truth, self.targets) * bool(own)
        return torch.cat([loss.detach()[None] * len(step.rows), errors])

    def update(self, step: Step) -> Tensor:
        """Returns the gradient's norm, or 0 where the scaler overflowed and so skips the step."""
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRAD_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.mean.update(step.progress)
        self.step += 1
        return norm.nan_to_num(0.0, 0.0) if self.scaler.is_enabled() else norm

    def validate(self, train_error: Tensor, epoch: int) -> tuple[float, Tensor]:
        """The stopping criterion, and the factors of the outputs that it assumes."""
        self.network.eval()
        feed, y = self.feed, self._truth(self.feed.val_rows)
        outputs = [y.new_zeros(0, out_width(self.targets))]
        for batch, labels, *_ in feed.validation():
            whole = batch.whole(self.network, labels)
            outputs.append(batch.picked(whole))
            if self.recipe.consistency and isinstance(feed, WholeFeed):
                self.teacher = feed.teacher(whole, labels)
        output = self.team.joined(torch.cat(outputs), len(y))
        factors = output.new_ones(output.shape[1])
        if isinstance(self.network, GKAT):
            factors = calibrate(output, y, self.targets)
        val_error = squared_error(output * factors, y, self.targets)
        error = self.team.agreed(self.criterion(train_error.cpu().numpy(), val_error.cpu().numpy()))
        _require_finite(error, "the validation error", epoch)
        return error, factors

    def snapshot(self) -> dict[str, Tensor]:
        moments = self.optimizer.state_dict()["state"]
        tensors = {
            **{f"weights.{name}": value for name, value in self.network.state_dict().items()},
            **{f"adam.{i}.{k}": value for i, own in moments.items() for k, value in own.items()},
            **{f"mean.{i}": mean for i, mean in enumerate(self.mean.means)},
            **{f"random.{name}": state for name, state in random_state(self.device).items()},
            **{f"scaler.{k}": torch.tensor(v) for k, v in self.scaler.state_dict().items()},
            "averaged": torch.tensor(self.mean.seen),
            **({} if self.teacher is None else {"teacher": self.teacher}),
        }
        return {name: value.clone() for name, value in tensors.items()}

    def restore(self, state: State) -> None:
        self.network.load_state_dict(state.part("weights."))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in state.part("adam.").items():
            number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = value.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        for i, mean in enumerate(self.mean.means):
            mean.copy_(state.tensors[f"mean.{i}"])
        self.mean.seen, self.step = int(state.tensors["averaged"]), state.step
        if "teacher" in state.tensors:
            self.teacher = state.tensors["teacher"].to(self.device)
        self.scaler.load_state_dict({k: v.item() for k, v in state.part("scaler.").items()})
        set_random_state(state.part("random."), self.device)

    def _truth(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(self.y[rows], dtype=torch.float32, device=self.device)

    def _autocast(self) -> AbstractContextManager:
        dtype = PRECISIONS[self.recipe.precision]
        return nullcontext() if dtype == torch.float32 else torch.autocast(self.device.type, dtype)

    def _own_randomness(self) -> AbstractContextManager:
        """Each process drops other values, while the generator that they share stays in step."""
        if self.team.size == 1:
            return nullcontext()
        return seeded(int(torch.randint(2**31, ())) + self.team.rank, self.device)

    def _inconsistency(self, output: Tensor) -> Tensor | float:
        """Under dropout, every node should still agree with the last validation pass."""
        if self.teacher is None:
            return 0.0
        weight = self.recipe.consistency * min(1, self.step / TEACHER_RAMP)
        return weight * consistency_loss(output, self.teacher, self.targets)


class _OnBatches(nn.Module):
    """The network as DistributedDataParallel has to see it: all its work in one `forward`."""

    def __init__(self, network: nn.Module, shared: bool) -> None:
        super().__init__()
        self.network, self.shared = network, shared

    def forward(self, batch: Any, labels: Tensor | None) -> Tensor:
        output = batch.whole(self.network, labels)
        if not self.shared:
            return output
        # It waits for every weight's gradient, and a step may leave some weights unused.
        return output + 0 * torch.cat([p.view(-1)[:1] for p in self.parameters()]).sum()


def _optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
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
        raise Diverged(
            f"Training diverged: {what} is {value} in epoch {epoch}. Look for extreme values "
            "in the features, the edge weights and the targets, or start afresh with a lower lr."
        )
