"""The training loop, for any network and any loader."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gkat.errors import InputError
from gkat.kernels import Kernel
from gkat.loaders.batch import Batch, Loader, Step, dense
from gkat.training.callbacks import OnEpoch
from gkat.training.config import TrainConfig
from gkat.training.device import PRECISIONS, device_of, random_state, seeded, set_random_state
from gkat.training.distributed import ALONE, ProcessGroup
from gkat.training.state import BEST, FACTORS, Epoch, Progress, State, best_error, prefixed
from gkat.training.stopping import EMA, Criterion, has_ended, is_hopeless

MAX_GRAD_NORM = 1.0
TEACHER_RAMP = 100
"""Steps until the consistency loss has its whole weight: an early teacher knows little."""
_LOOK_EVERY = 100  # steps, on a device that would have to stop for a look at the loss


class Diverged(InputError):
    pass


class Trainer:
    """It reads no test label, and draws only from torch's global generator.

    Args:
        calibrated: Validate with temperature scaling, so that mere overconfidence does not stop
            training. The best epoch's factors are in the state.
        consistency: The weight of a loss that pulls every node's output, under dropout, towards
            that of the last validation pass.
        to_beat: The error of an earlier candidate, against which this one may be pruned.
    """

    def __init__(
        self,
        network: nn.Module,
        loader: Loader,
        config: TrainConfig,
        group: ProcessGroup = ALONE,
        *,
        calibrated: bool = False,
        consistency: float = 0.0,
        to_beat: float = math.inf,
    ) -> None:
        self.network, self.loader, self.config, self.group = network, loader, config, group
        self.calibrated, self.consistency, self.to_beat = calibrated, consistency, to_beat
        task, self.rows = loader.train
        self.y, self.objectives, self.device = task.y, task.objectives, device_of(network)
        self.criterion = Criterion(self.y[self.rows], self.y[loader.val.rows], self.objectives)
        self.forward = group.parallel(_OnBatches(network, group.size > 1))
        self.optimizer = _optimizer(network, config)
        # Small gradients would vanish in float16, so its loss is scaled up.
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=config.precision == "fp16")
        self.ema = EMA(network, config.averaging * loader.epoch_rows)
        self.teacher: Tensor | None = None
        self.step = 0

    def run(self, state: State | None, progress: Progress | None, on_epoch: OnEpoch) -> State:
        """Go on from `state`, if there is one, until early stopping or the last epoch."""
        if state is not None:
            self._restore(state)
        while state is None or not state.finished:
            state = self._epoch(state, resumable=progress is not None)
            if progress is not None:
                progress.keep(state)
            on_epoch(state.history[-1])
        return state

    def _epoch(self, before: State | None, resumable: bool) -> State:
        history = [] if before is None else before.history
        number = len(history) + 1
        loss, train_error = self.learn(number)
        self._share_statistics()
        with torch.no_grad(), self.ema.in_place():
            error, factors = self.validate(train_error, number)
            if before is None or error < best_error(history):
                best, weights = number, self.network.state_dict()
                tensors = {FACTORS: factors} | {BEST + k: v.clone() for k, v in weights.items()}
            else:
                best = history[-1].best
                tensors = {k: v for k, v in before.tensors.items() if k.startswith((BEST, FACTORS))}
        history = [*history, Epoch(number, loss, error, best)]
        finished = has_ended(history, self.config) or is_hopeless(
            history, self.config, self.to_beat
        )
        if resumable and not finished:
            tensors |= self._snapshot()
        return State(tensors, history, self.step, finished)

    def learn(self, epoch: int) -> tuple[float, Tensor]:
        """An epoch's mean loss, and each target's squared error as a sum over the training rows."""
        self.network.train()
        sums, seen = torch.zeros(1 + len(self.objectives), device=self.device), 0
        norms = torch.zeros((), device=self.device)
        for step in self.loader.epoch(self.step):
            sums += self.backward(step)
            norms += self.update(step)
            seen += len(step.rows)
            # All processes have the same gradient, so they all stop here.
            if (norms.is_cpu or self.step % _LOOK_EVERY == 0) and not norms.isfinite():
                break
        sums = self.group.all_sum(sums) / seen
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
        batch, group = step.batch, self.group
        own, together = ((~np.isnan(self.y[r])).sum() for r in (group.share(step.rows), step.rows))
        with torch.enable_grad(), self._own_randomness():
            with self._autocast():
                whole = self.forward(batch)
            output = batch.picked(whole)
            # The processes' gradients are averaged, whatever their numbers of labels.
            loss = self.objectives.loss(output, batch.y) * (own / together)
            self.scaler.scale(loss * group.size + self._inconsistency(whole)).backward()
        errors = self.objectives.squared_error(output.detach(), batch.y) * bool(own)
        return torch.cat([loss.detach()[None] * len(step.rows), errors])

    def update(self, step: Step) -> Tensor:
        """Returns the gradient's norm, or 0 where the scaler overflowed and so skips the step."""
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRAD_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.ema.update(step.progress)
        self.step += 1
        return norm.nan_to_num(0.0, 0.0) if self.scaler.is_enabled() else norm

    def validate(self, train_error: Tensor, epoch: int) -> tuple[float, Tensor]:
        """The early-stopping criterion, and the factors of the outputs that it assumes."""
        network, objectives, width = self.network.eval(), self.objectives, self.objectives.width
        y = dense(self.y[self.loader.val.rows], self.device)
        outputs = [y.new_zeros(0, width)]
        for batch in self.loader.validation():
            outputs.append(batch.picked(whole := network(*batch.inputs)))
            if self.consistency:  # The teacher trains the network, so it must not see later edges.
                earlier = self.loader.earlier_graph()
                self.teacher = whole if earlier is None else network(*earlier.inputs)
        output = self.group.gather(torch.cat(outputs), len(y))
        factors = objectives.calibrate(output, y) if self.calibrated else y.new_ones(width)
        val_error = objectives.squared_error(output * factors, y)
        error = self.criterion(train_error.cpu().numpy(), val_error.cpu().numpy())
        _require_finite(error := self.group.leaders_value(error), "the validation error", epoch)
        return error, factors

    def _snapshot(self) -> dict[str, Tensor]:
        moments = self.optimizer.state_dict()["state"]
        tensors = {
            **{f"weights.{name}": value for name, value in self.network.state_dict().items()},
            **{f"adam.{i}.{k}": value for i, own in moments.items() for k, value in own.items()},
            **{f"mean.{i}": mean for i, mean in enumerate(self.ema.means)},
            **{f"random.{name}": state for name, state in random_state(self.device).items()},
            **{f"scaler.{k}": torch.tensor(v) for k, v in self.scaler.state_dict().items()},
            "averaged": torch.tensor(self.ema.seen),
            **({} if self.teacher is None else {"teacher": self.teacher}),
        }
        return {name: value.clone() for name, value in tensors.items()}

    def _restore(self, state: State) -> None:
        tensors = state.tensors
        self.network.load_state_dict(prefixed(tensors, "weights."))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in prefixed(tensors, "adam.").items():
            number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = value.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        for i, mean in enumerate(self.ema.means):
            mean.copy_(tensors[f"mean.{i}"])
        self.ema.seen, self.step = int(tensors["averaged"]), state.step
        if "teacher" in tensors:
            self.teacher = tensors["teacher"].to(self.device)
        self.scaler.load_state_dict({k: v.item() for k, v in prefixed(tensors, "scaler.").items()})
        set_random_state(prefixed(tensors, "random."), self.device)

    def _share_statistics(self) -> None:
        """Each process has normalised its own batches, and they have to keep one model."""
        for part in self.network.modules() if self.group.size > 1 else ():
            if isinstance(part, nn.BatchNorm1d):
                for moment in part.buffers():
                    if moment.is_floating_point():
                        self.group.all_sum(moment).div_(self.group.size)

    def _autocast(self) -> AbstractContextManager:
        dtype = PRECISIONS[self.config.precision]
        return nullcontext() if dtype == torch.float32 else torch.autocast(self.device.type, dtype)

    def _own_randomness(self) -> AbstractContextManager:
        """Each process drops other values, while the generator that they share stays in step."""
        if self.group.size == 1:
            return nullcontext()
        return seeded(int(torch.randint(2**31, ())) + self.group.rank, self.device)

    def _inconsistency(self, output: Tensor) -> Tensor | float:
        if self.teacher is None:
            return 0.0
        weight = self.consistency * min(1, self.step / TEACHER_RAMP)
        return weight * self.objectives.consistency_loss(output, self.teacher)


class _OnBatches(nn.Module):
    """The network as DistributedDataParallel has to see it: all its work in one `forward`."""

    def __init__(self, network: nn.Module, shared: bool) -> None:
        super().__init__()
        self.network, self.shared = network, shared

    def forward(self, batch: Batch) -> Tensor:
        output = self.network(*batch.inputs)
        if not self.shared:
            return output
        # It waits for every weight's gradient, and a step may leave some weights unused.
        return output + 0 * torch.cat([p.view(-1)[:1] for p in self.parameters()]).sum()


def _optimizer(network: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    # Biases, gates, norm scales and a kernel's shape set levels, not capacity: they do not decay.
    level = {p for part in network.modules() if isinstance(part, Kernel) for p in part.parameters()}
    level |= {p for p in network.parameters() if p.ndim <= 1}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in level]},
        {"params": [p for p in network.parameters() if p in level], "weight_decay": 0.0},
    ]
    return torch.optim.Adam(groups, lr=config.lr, weight_decay=config.weight_decay, fused=True)


def _require_finite(value: float, what: str, epoch: int) -> None:
    if not math.isfinite(value):
        raise Diverged(
            f"Training diverged: {what} is {value} in epoch {epoch}. Look for extreme values "
            "in the features, the edge weights and the targets, or start afresh with a lower lr."
        )
