"""Where a large graph's tables go: into memory while there is room, and then onto the disk."""

import math
import weakref
from typing import Any

import numpy as np

from gkat.data.mapped import on_disk


class Space:
    def __init__(self, room: int) -> None:
        self.room = room

    def table(self, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        """Zeros. The room comes back when the table is dropped."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > self.room:
            return on_disk(shape, dtype)
        self.room -= size
        raw = np.zeros(size + 64, np.uint8)
        weakref.finalize(raw, self._give_back, size)
        start = -raw.ctypes.data % 64  # so that a row crosses no more cache lines than it must
        return raw[start : start + size].view(dtype).reshape(shape)

    def _give_back(self, size: int) -> None:
        self.room += size
