"""The processes that train one model together, as `torchrun` starts them."""

import inspect
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist

from gkat.errors import InputError
from gkat.loaders.batch import Shard
from gkat.training.heartbeat import Heartbeat
from gkat.training.interface import VARIABLE, choose_interface

PATIENCE = 120
"""Seconds to wait for a silent process, unless GKAT_TIMEOUT says otherwise."""
_STARTING = 5  # times as long at the start, as hosts load their libraries at different speeds
_NETWORK_WORDS = re.compile("(?i)gloo|nccl|connection|timed out")


@dataclass(frozen=True)
class ProcessGroup(Shard):
    """By default, this process alone. All members make the same calls in the same order."""

    local_size: int = 1
    """How many of them run on this machine."""
    heartbeat: Any = None

    @property
    def leads(self) -> bool:
        """Whether this is the one process that prints and writes."""
        return self.rank == 0

    def gather(self, own: Tensor, rows: int) -> Tensor:
        """The reverse of `share`."""
        if self.size == 1:
            return own
        whole = own.new_zeros(rows, *own.shape[1:])
        whole[self.rank :: self.size] = own
        return self.all_sum(whole)

    def all_sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def leaders_value(self, value: float) -> float:
        """The leader's, since two processors may round differently."""
        return float(self.all_sum(torch.tensor(value if self.leads else 0.0, dtype=torch.float64)))

    def broadcast(self, content: bytes) -> bytes:
        """The leader's, however long the others take to ask for it."""
        if self.size == 1:
            return content
        self.heartbeat.barrier()
        size = torch.tensor(len(content))
        dist.broadcast(size, 0)
        sent = torch.zeros(int(size) + 1, dtype=torch.uint8)
        if self.leads:
            sent.numpy()[1:] = np.frombuffer(content, np.uint8)
        dist.broadcast(sent, 0)
        return sent.numpy()[1:].tobytes()

    def all_min(self, number: int) -> int:
        """The lowest of all, however long the others take to give theirs."""
        value = torch.tensor(number)
        if self.size > 1:
            self.heartbeat.barrier()
            dist.all_reduce(value, dist.ReduceOp.MIN)
        return int(value)

    def parallel(self, module: nn.Module) -> nn.Module:
        """The module with its gradients averaged over the processes."""
        if self.size == 1:
            return module
        self.heartbeat.barrier()
        wrap: Any = nn.parallel.DistributedDataParallel
        # The buffers are equal already. torch has renamed the switch that says so.
        renamed = "forward_sync_buffers" in inspect.signature(wrap).parameters
        buffers = {"forward_sync_buffers" if renamed else "broadcast_buffers": False}
        return wrap(module, **buffers)


ALONE = ProcessGroup()


def _launched() -> int:
    """How many processes the launcher started."""
    return _number("WORLD_SIZE", 1) if "RANK" in os.environ else 1


def require_alone() -> None:
    if _launched() > 1:
        raise InputError("Only `gkat train` runs under torchrun. Start this command by itself.")


def own_device(name: Any) -> Any:
    """Each process of a machine takes another GPU."""
    if _launched() > 1 and name in (None, "cuda") and torch.cuda.is_available():
        return f"cuda:{_number('LOCAL_RANK', 0)}"
    return name


@contextmanager
def join(device: torch.device) -> Iterator[ProcessGroup]:
    """The launcher's processes, if there are several, for the while."""
    if _launched() == 1:
        yield ALONE
        return
    backend, patience = "gloo", timedelta(seconds=_number("GKAT_TIMEOUT", PATIENCE))
    if device.type == "cuda":
        torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl"
    try:
        store, rank, size = next(dist.rendezvous("env://", timeout=_STARTING * patience))
        store.set_timeout(_STARTING * patience)
        choose_interface(store, rank, size)
        # Waiting here for all to start lets gloo have a short timeout.
        store.set(f"gkat/started/{rank}", "")
        store.wait([f"gkat/started/{other}" for other in range(size)])
        dist.init_process_group(backend, timeout=patience, store=store, rank=rank, world_size=size)
        beats = dist.new_group(backend="gloo", timeout=patience)
    except (ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The {_launched()} processes cannot meet: {cause}\nOn several hosts, set {VARIABLE} "
            "on each to the interface that reaches the others, and let any TCP port through."
        ) from None
    try:
        with Heartbeat(beats) as heartbeat:
            yield ProcessGroup(rank, size, _number("LOCAL_WORLD_SIZE", 1), heartbeat)
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or _NETWORK_WORDS.search(str(error))):
            raise
        raise InputError(
            f"Process {rank} lost contact with another, which has stopped or has been "
            f"silent for {patience.total_seconds():g} s. See its output. To go on from the last "
            "checkpoint, run the command again with --resume."
        ) from None
    dist.destroy_process_group()


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, str(default))
    if not text.strip().isdecimal():
        raise InputError(f"The variable {name} must be a whole number, not {text!r}.")
    return int(text)
