"""How much memory a run may take, and how it is shared out."""

import math
import re
import weakref
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from pydantic import ByteSize, TypeAdapter, ValidationError

from gkat.data import Encoded, limits
from gkat.data.memmap import is_mapped, on_disk
from gkat.errors import InputError
from gkat.ulimit import memory_limit
from gkat.words import amount

LIBRARIES = 600_000_000
"""What the process takes before it has read anything."""
LEAST_FREE = 100_000_000
_RESERVED = 1_000_000_000  # address space that the libraries never use, and ulimit counts
_ROW = 100  # bytes: a node's id, split, degrees and place in the lists of rows
_OURS = 0.8  # of the machine
_TABLES, _BATCH, _LARGEST_BATCH = 0.7, 0.25, 500_000_000


@dataclass(frozen=True)
class Memory:
    total: int
    given: int | None = None
    """What the user asked for, which may be more than there is."""
    accelerator: int = 2**62
    """What may be taken of the device's own memory."""

    @staticmethod
    def of(given: Any = None, device: torch.device | None = None, sharers: int = 1) -> "Memory":
        """`given` is bytes or a size such as "2GB". Processes on one machine are `sharers`."""
        machine = (limits.memory() or 2**62) // sharers
        if limit := memory_limit():
            machine = min(machine, max(limit - _RESERVED, _RESERVED))
        asked = None if given is None else _bytes(given)
        memory = Memory(min(asked or int(_OURS * machine), machine), asked)
        if device is None or device.type != "cuda":
            return memory
        own = torch.cuda.get_device_properties(device).total_memory
        return replace(memory, accelerator=int(_OURS * own))

    def shortage(self, data: Encoded, work: int) -> str | None:
        """Why so many bytes of work on the whole graph do not fit; None if they do."""
        needed, limit, whose = self.held(data) + work, self.total, "this process may take"
        if needed <= limit:
            needed, limit, whose = work, self.accelerator, "the device can give"
        if needed <= limit:
            return None
        return f"The whole graph would take about {amount(needed)}, and {whose} {amount(limit)}"

    def held(self, data: Encoded) -> int:
        """What stays in memory however the graph is trained. Features do as read and as encoded."""
        x: Any = data.x
        features = [x] if isinstance(x, np.ndarray) else [x.data, x.indices]
        arrays = [*features, *features, data.edge_index, data.edge_weight, data.edge_attr]
        stored = sum(a.nbytes for a in arrays if a is not None and not is_mapped(a))
        return LIBRARIES + stored + 4 * data.y.nbytes + _ROW * data.num_nodes

    def floor(self, data: Encoded) -> int:
        return self.held(data) + LEAST_FREE

    def free(self, data: Encoded) -> int:
        return max(self.total - self.held(data), LEAST_FREE)

    def for_tables(self, data: Encoded) -> int:
        return int(_TABLES * self.free(data))

    def for_batch(self, data: Encoded) -> int:
        return min(int(_BATCH * self.free(data)), _LARGEST_BATCH)


def _bytes(given: Any) -> int:
    text = re.sub(r"(?<=[kmgti])$", "b", str(given).replace(" ", "").lower())  # 2G is 2GB
    with suppress(ValidationError, OverflowError):
        size = TypeAdapter(ByteSize).validate_python(text if isinstance(given, str) else given)
        if 1e6 <= size < 2**62:  # A small bare number was meant in some other unit.
            return int(size)
    raise InputError(f"memory must be a size such as 800MB, 2GB or 1.5GiB, not {given!r}.")


class Space:
    """All the graphs of a process take from the same room: a split by time makes three."""

    used = 0

    def __init__(self, room: int) -> None:
        self.room = room

    def table(self, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        """Zeros. The room comes back when the table is dropped."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if Space.used + size > self.room:
            return on_disk(shape, dtype)
        Space.used += size
        raw = np.zeros(size + 64, np.uint8)
        weakref.finalize(raw, self._give_back, size)
        start = -raw.ctypes.data % 64  # so that a row crosses no more cache lines than it must
        return raw[start : start + size].view(dtype).reshape(shape)

    @staticmethod
    def _give_back(size: int) -> None:
        Space.used -= size
