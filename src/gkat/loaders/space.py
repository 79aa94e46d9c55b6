"""Where a large graph's tables go: into memory while there is room, and then onto the disk."""

import math
import weakref
from typing import Any

import numpy as np

from gkat.data.memmap import on_disk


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
