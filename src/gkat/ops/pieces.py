"""What the Triton kernels share. Their unit of work is a *task*: one head of one piece of a run.

A run is a row or a column of a sparse matrix. Most are a single piece, and a hub's are many, which
different programs take. A program has G tasks, and goes through their entries B at a time, so
its tiles are [G, B, width].

Triton compiles a kernel anew for an integer that is 1, a multiple of 16 or neither, and inside a
tuple that cannot be turned off. So no tuple holds a count that varies with the graph.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

LONGEST = 1024
"""Entries in a piece."""
TASKS = 4
"""In a program, if their tiles are the smallest. Larger ones leave registers for fewer."""
FLOOR = tl.constexpr(-1e30)  # a finite shift for "nothing yet": -inf - (-inf) would be NaN
_LEAST = 16  # the smallest side of a tile that `tl.dot` takes


class Pieces:
    """Cuts runs that start at `ptrs`, of so many `entries` in all, without asking the device.

    `bulk` divides the tasks of a program, for kernels whose tasks need more registers.
    """

    def __init__(self, heads: int, entries: int, *ptrs: Tensor, bulk: int = 1) -> None:
        self.bulk = bulk
        lengths = torch.stack([ptr.diff() for ptr in ptrs]).amax(0)
        counts = (lengths - 1).clamp_(min=0) // LONGEST + 1
        first = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
        self.spare = entries // LONGEST
        """The most pieces beyond one a run. Those that are not needed have the run -1."""
        self.tasks = (len(lengths) + self.spare) * heads
        # The last program reads up to TASKS pieces past the end.
        every = torch.arange(len(lengths) + self.spare + TASKS, device=first.device)
        run = torch.searchsorted(first[1:], every, right=True)
        self.plan = run.masked_fill_(run == len(lengths), -1), first, heads, LONGEST

    def launch(self, kernel: Any, *arguments: Any, **sizes: int) -> None:
        widest = max(_LEAST, *sizes.values())
        group = max(1, TASKS * _LEAST // (widest * self.bulk))
        if self.tasks:
            sizes |= {"G": group, "B": _LEAST, "enable_fp_fusion": True}
            launch(kernel, -(-self.tasks // group), self.plan, *arguments, **sizes)


def launch(kernel: Any, programs: int, *arguments: Any, **sizes: int) -> None:
    with torch.cuda.device_of(arguments[0][0]):
        kernel[(programs,)](*arguments, **sizes)


def padded(width: int) -> int:
    return max(_LEAST, triton.next_power_of_2(width))


@triton.jit
def tasks_of(plan, G: tl.constexpr):
    """For each task: whether it exists, its run, head and part, and its hub's slot or -1."""
    runs, first, heads, _ = plan
    task = tl.program_id(0).to(tl.int64) * G + tl.arange(0, G)
    piece = task // heads
    run = tl.load(runs + piece)
    real = run >= 0
    start, stop = tl.load(first + run, real, 0), tl.load(first + run + 1, real, 0)
    return real, run, task % heads, piece - start, tl.where(stop - start > 1, start - run, -1)


@triton.jit
def span_of(plan, ptr, real, run, part):
    """Each task's first entry and the one after its last, and the most that any has."""
    start = tl.load(ptr + run, real, 0) + part * plan[3]
    stop = tl.where(real, tl.minimum(tl.load(ptr + run + 1, real, 0), start + plan[3]), start)
    return start, stop, tl.max(stop - start)


@triton.jit
def entries_of(span, done, B: tl.constexpr):
    """The next [G, B] entries, and which of them exist."""
    entry = span[0][:, None] + done + tl.arange(0, B)[None, :]
    return entry, entry < span[1][:, None]


@triton.jit
def gather(x, row, there, width, W: tl.constexpr, blank):
    """[G, B, W] in float32, from the [G, B] rows of a table."""
    c = tl.arange(0, W)[None, None, :]
    inside = there[:, :, None] & (c < width)
    return tl.where(inside, tl.load(x + row[:, :, None] * width + c, inside).to(tl.float32), blank)


@triton.jit
def scatter(x, row, there, width, values):
    """The reverse of `gather`: the values are added to their rows."""
    c = tl.arange(0, values.shape[2])[None, None, :]
    inside = there[:, :, None] & (c < width)
    tl.atomic_add(x + row[:, :, None] * width + c, values, inside, sem="relaxed")
