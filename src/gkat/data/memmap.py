"""Arrays that stay on disk, and going through large arrays a chunk at a time."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gkat.errors import InputError

PIECE = 1 << 22
"""Values that are handled at a time."""


class _Map(mmap.mmap):
    """A map that is known to share its pages with the file, so dropping them loses nothing."""


def in_file(path: Path, offset: int, shape: tuple[int, ...], dtype: Any, fortran: bool) -> Any:
    """A read-only view of the array that starts at this byte."""
    with path.open("rb") as file:
        pages = _Map(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, pages, offset, order="F" if fortran else "C")


def on_disk(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros in a temporary file with no name, which even a kill does not leave behind."""
    size = max(math.prod(shape) * np.dtype(dtype).itemsize, 1)
    try:
        with tempfile.TemporaryFile() as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # or a full disk would crash a later write
                os.posix_fallocate(file.fileno(), 0, size)
            return np.ndarray(shape, dtype, _Map(file.fileno(), size))
    except OSError as error:
        raise InputError(
            f"Cannot keep {size / 1e6:,.0f} MB of working data in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
        ) from error


def is_mapped(array: Any) -> bool:
    return isinstance(_owner(array), mmap.mmap)


def zeros_beside(array: Any, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """On disk if `array` is, and otherwise in memory."""
    return on_disk(shape, dtype) if is_mapped(array) else np.zeros(shape, dtype)


def chunks(*arrays: Any) -> Iterator[slice]:
    """Runs of the first array's rows. After each, what was mapped of `arrays` is let go."""
    rows, width = len(arrays[0]), math.prod(arrays[0].shape[1:])
    step = max(1, PIECE // max(width, 1))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))
        release(*arrays)


def thinned(edge_index: np.ndarray) -> np.ndarray:
    """All the edges, or about `PIECE` of them from all over the list."""
    step = -(-edge_index.shape[1] // PIECE)
    if step <= 1:
        return edge_index
    return np.hstack([edge_index[:, part][:, ::step].copy() for part in chunks(edge_index.T)])


def release(*arrays: Any) -> None:
    """Stop counting their pages as this process's. The system may still keep them cached."""
    for array in arrays:
        if isinstance(pages := _owner(array), _Map) and hasattr(mmap, "MADV_DONTNEED"):
            pages.madvise(mmap.MADV_DONTNEED)


def _owner(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        array = array.base
    return array
