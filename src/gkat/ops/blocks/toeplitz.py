"""A block-Toeplitz matrix for blocks, by a 2-D FFT.

The grid's first axis gives the rows. All other axes are laid end to end in a row, with gaps that
keep their offsets apart.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.blocks import fft
from gkat.ops.blocks.sums import Factors, Product, sums_operation
from gkat.ops.pool import run
from gkat.ops.runtime import by_rows, empty, threads_for
from gkat.ops.vector import LANES

_TASKS = 16  # whatever the number of threads, so that sums keep their order


class _Convolution(Product):
    """The weight is a `ToeplitzMask`'s table, and the structure is its groups."""

    def __init__(self, weight: Tensor, structure: list[Tensor]) -> None:
        self.table, self.nodes = weight, torch.cat([nodes.flatten() for nodes in structure])
        inner = weight.shape[2:]
        cells = tuple(slice((side + 1) // 2) for side in inner)
        self.slots = np.arange(math.prod(inner)).reshape(inner)[cells].flatten()
        self.bits = (math.prod(inner) - 1).bit_length()
        self.rows = np.arange(len(self.nodes) // len(self.slots) + 1)
        self.groups = [
            _Columns(len(nodes), nodes.shape[1] // len(self.slots), weight, self.bits)
            for nodes in structure
        ]
        longest = max(self.bits, *(group.bits for group in self.groups), 1)
        self.roots = np.exp(-2j * np.pi / 2**longest * _bit_reversed(longest - 1).numpy())
        self.points = empty(2, (len(self.rows) - 1) * (2**self.bits + 1), fft.POINT)
        self.blocks = empty(2, len(self.nodes), LANES)
        self.d_table = torch.zeros_like(weight, dtype=torch.float64).flatten(1)
        self.head = -1

    def forward(self, head: int, x: Factors) -> ndarray:
        return self._multiply(head, x)[0]

    def backward(self, head: int, x: Factors, grad: Factors) -> Iterator[ndarray]:
        return iter(self._multiply(head, x, grad))

    def weight_gradient(self) -> Tensor:
        self._collect()
        return self.d_table.to(self.table.dtype).view(self.table.shape)

    def _multiply(self, head: int, *blocks: Factors) -> ndarray:
        if self.head != head % len(self.table):
            self._collect()
            self.head = head % len(self.table)
            for group in self.groups:
                group.prepare(self.table[self.head])
        points, out = self.points[: len(blocks)], self.blocks[: len(blocks)]
        work, plan = 4 * self.bits * points[0].size, (self.slots, self.bits, self.roots)
        for x, z in zip(blocks, points, strict=True):
            by_rows(fft.transform_rows, self.rows, work, *x, *plan, z)
        first = 0
        for group in self.groups:
            group.convolve(points, first, self.roots)
            first += group.graphs * group.height
        for x, z in zip(out, points, strict=True):
            by_rows(fft.restore_rows, self.rows, work, x, *plan, z)
        return out

    def _collect(self) -> None:
        for group in self.groups:
            group.collect(self.d_table[self.head])


class _Columns:
    """The transform along the first axis, for the graphs of one height."""

    def __init__(self, graphs: int, height: int, table: Tensor, row_bits: int) -> None:
        self.graphs, self.height, self.bits = graphs, height, (2 * height - 2).bit_length()
        self.shape = width, size = 2**row_bits, 2**self.bits
        # Each offset's entry in the table, and its place on the torus of the transform.
        reach, inner = table.shape[1] // 2, math.prod(table.shape[2:])
        down, across = torch.arange(1 - height, height), torch.arange(inner)[:, None]
        self.entries = ((down.clamp(-reach, reach) + reach) * inner + across).flatten()
        self.places = ((across - inner // 2) % width * size + down % size).flatten()
        self.order = (_bit_reversed(row_bits)[:, None] * size + _bit_reversed(self.bits)).flatten()
        # Tasks share out the columns, and the graphs too where columns are few.
        self.columns = _cuts(width, _TASKS)
        self.batches = _cuts(graphs, _TASKS // len(self.columns))
        self.d_spectra: ndarray | None = None

    def prepare(self, table: Tensor) -> None:
        torus = torch.zeros(self.shape, dtype=torch.float64)
        torus.view(-1)[self.places] = table.flatten()[self.entries].double()
        self.spectrum = self._reordered(torch.fft.fft2(torus, norm="forward")).numpy()

    def convolve(self, points: ndarray, first_row: int, roots: ndarray) -> None:
        if len(points) > 1 and self.d_spectra is None:
            self.d_spectra = np.zeros((len(self.batches), *self.shape), np.complex128)

        def task(batch: int, columns: tuple[int, int]) -> None:
            d_spectrum = self.spectrum if self.d_spectra is None else self.d_spectra[batch]
            line = empty(len(points) << self.bits, fft.POINT)
            rows = (first_row + graph * self.height for graph in self.batches[batch])
            plan = self.height, self.bits, roots, self.spectrum, d_spectrum, line
            fft.convolve_columns(points, *plan, *rows, *columns)

        tasks = [(batch, cut) for batch in range(len(self.batches)) for cut in self.columns]
        run(task, tasks, threads_for(self.graphs * len(self.order) * self.bits * 4 * fft.POINT))

    def collect(self, d_table: Tensor) -> None:
        """Add to a flat table's gradient what `convolve` has found since the last time."""
        if self.d_spectra is not None:
            torus = torch.fft.ifft2(self._reordered(torch.from_numpy(self.d_spectra.sum(0)))).real
            d_table.index_add_(0, self.entries, torus.flatten()[self.places])
            self.d_spectra = None

    def _reordered(self, spectrum: Tensor) -> Tensor:
        return spectrum.flatten().index_select(0, self.order).view(self.shape)


def _bit_reversed(bits: int) -> Tensor:
    order = torch.zeros(1, dtype=torch.int64)
    for _ in range(bits):
        order = torch.cat([2 * order, 2 * order + 1])
    return order


def _cuts(size: int, most: int) -> list[tuple[int, int]]:
    parts = min(size, most)
    return list(pairwise(size * part // parts for part in range(parts + 1)))


toeplitz_sums = sums_operation("toeplitz_sums", _Convolution)
