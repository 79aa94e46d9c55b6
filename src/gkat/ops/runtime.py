"""What the compiled loops share: who takes a tensor, how work is cut up, and fresh memory."""

import math
import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.pool import run

LINE = 16  # floats in a cache line
_LEAST_WORK = 1 << 21  # multiply-adds that repay a thread


def is_compiled_for(tensor: Tensor) -> bool:
    """Whether the compiled loops take this tensor. Any other goes to a reference implementation."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and not is_reference_forced()


def is_reference_forced() -> bool:
    return os.environ.get("GKAT_PLAIN", "0") not in ("", "0")


def threads_for(work: int) -> int:
    return max(1, min(torch.get_num_threads(), work // _LEAST_WORK))


def shares(ptr: ndarray, parts: int) -> list[tuple[int, int]]:
    """Cut the rows of a sparse matrix into at most `parts` runs of about equally many entries."""
    marks = [ptr[0] + (ptr[-1] - ptr[0]) * part // parts for part in range(1, parts)]
    cuts = [0, *(ptr.searchsorted(marks).tolist() if marks else ()), len(ptr) - 1]
    return [(start, stop) for start, stop in pairwise(cuts) if start < stop]


def by_rows(loop: Callable[..., None], ptr: ndarray, work: int, *arguments: Any) -> None:
    """Run `loop(ptr, *arguments, first, last)` over the rows of a sparse matrix."""
    threads = threads_for(work)
    # Long work is cut finer, so that a thread which falls behind holds up little.
    cuts = shares(ptr, threads * (4 if threads > 1 and work > 64 * _LEAST_WORK else 1))
    run(loop, [(ptr, *arguments, *cut) for cut in cuts], threads)


def empty(*shape: int) -> ndarray:
    """float32 on a cache line. Unlike torch, numpy asks for huge pages, which Linux hands out
    many times faster, and which speed up gathers."""
    size = math.prod(shape)
    raw = np.empty(size + LINE, np.float32)
    start = -raw.ctypes.data // 4 % LINE
    return raw[start : start + size].reshape(shape)


def flat(x: Tensor, step: int = 1) -> ndarray:
    """[N, H · C] from [N, H, C], with zeros that bring C up to a multiple of `step`."""
    array = np.ascontiguousarray(x.numpy(force=True))
    if x.shape[2] % step:
        array = empty(*x.shape[:2], round_up(x.shape[2], step))
        padded = torch.from_numpy(array)
        padded[..., : x.shape[2]], padded[..., x.shape[2] :] = x.detach(), 0
    return array.reshape(len(array), array.shape[1] * array.shape[2])


def unflat(array: ndarray, heads: int, width: int) -> Tensor:
    """The reverse of `flat`."""
    x = torch.from_numpy(array.reshape(len(array), heads, array.shape[1] // heads))
    if x.shape[2] == width:
        return x
    return torch.from_numpy(empty(len(x), heads, width)).copy_(x[..., :width])


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step
