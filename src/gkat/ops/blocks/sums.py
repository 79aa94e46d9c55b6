"""The numerator and the denominator under any T that multiplies blocks, as a torch custom op."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled
from gkat.ops.operation import Operation, operation
from gkat.ops.runtime import by_rows, empty
from gkat.ops.vector import LANES, add_to, ahead, at, load, prefetch, row, total

Factors = tuple[ndarray, ndarray]
"""A block as [N, LANES] features and the [N] channel that multiplies them."""

_AHEAD = 48  # rows between a prefetch and its use


class Product(ABC):
    """T for blocks. It owns the blocks that it returns, and overwrites them in its next call.

    Attributes:
        nodes: The node in each row of a block. A node may stand twice.
    """

    nodes: Tensor

    @abstractmethod
    def __init__(self, weight: Tensor, structure: list[Tensor]) -> None:
        """T has a `weight`, which may take a gradient, and a fixed `structure`."""

    @abstractmethod
    def forward(self, head: int, x: Factors) -> ndarray:
        """`T x`."""

    @abstractmethod
    def backward(self, head: int, x: Factors, grad: Factors) -> Iterator[ndarray]:
        """`T x`, and then `Tᵀ grad`."""

    @abstractmethod
    def weight_gradient(self) -> Tensor:
        """Of `grad · T x`, summed over the calls of `backward`."""


def sums_operation(name: str, kind: type[Product]) -> Operation:
    """The op `(φ(q), φ(k), v, weight, structure) -> (numerator, denominator)`."""

    @operation(name)
    def sums(
        phi_q: Tensor, phi_k: Tensor, v: Tensor, weight: Tensor, structure: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            return _forward(kind(weight, structure), phi_q, phi_k, v)

    @operation(f"{name}_backward")
    def backward(d_above: Tensor, d_below: Tensor, inputs: list[Tensor]) -> list[Tensor]:
        phi_q, phi_k, v, weight, *structure = inputs
        with torch.no_grad():
            return _backward(kind(weight, structure), phi_q, phi_k, v, d_above, d_below)

    def remember(ctx: Any, inputs: tuple, output: tuple) -> None:
        ctx.save_for_backward(*inputs[:4], *inputs[4])
        ctx.set_materialize_grads(False)

    def gradients(ctx: Any, d_above: Tensor, d_below: Tensor) -> tuple:
        inputs = list(ctx.saved_tensors)
        return *backward(d_above, d_below, inputs), [None] * len(inputs[4:])

    sums.register_fake(lambda _q, _k, v, *_: (v.new_empty(v.shape), v.new_empty(v.shape[:2])))
    backward.register_fake(lambda _a, _b, inputs: [x.new_empty(x.shape) for x in inputs[:4]])
    sums.register_autograd(gradients, remember)
    return sums


def _forward(t: Product, phi_q: Tensor, phi_k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    rows = _Rows(t.nodes)
    above, below = _fresh(v), _fresh(v[..., 0])
    q, k = empty(2, len(t.nodes), LANES)
    for head in range(v.shape[1]):
        values = rows.channels(v[:, head], torch.ones_like(below[:, head]))
        sums = np.zeros_like(values)
        for first in range(0, phi_k.shape[2], LANES):
            rows.read(phi_q[:, head, first : first + LANES], q)
            rows.read(phi_k[:, head, first : first + LANES], k)
            for value, summed in zip(values, sums, strict=True):
                rows.run(_add_dots, q, t.forward(head, (k, value)), summed)
        rows.write(sums[:-1].T, above[:, head])
        rows.write(sums[-1:].T, below[:, head, None])
    return above, below


def _backward(
    t: Product, phi_q: Tensor, phi_k: Tensor, v: Tensor, d_above: Tensor, d_below: Tensor
) -> list[Tensor]:
    rows = _Rows(t.nodes)
    d_phi_q, d_phi_k, d_v = _fresh(phi_q), _fresh(phi_k), _fresh(v)
    q, k, d_q, d_k = empty(4, len(t.nodes), LANES)
    for head in range(v.shape[1]):
        values = rows.channels(v[:, head], torch.ones_like(d_below[:, head]))
        grads = rows.channels(d_above[:, head], d_below[:, head])
        d_values = np.zeros_like(values)
        for first in range(0, phi_k.shape[2], LANES):
            part = slice(None), head, slice(first, first + LANES)
            rows.read(phi_q[part], q)
            rows.read(phi_k[part], k)
            d_q[:] = d_k[:] = 0
            for value, grad, d_value in zip(values, grads, d_values, strict=True):
                products = t.backward(head, (k, value), (q, grad))
                rows.run(_add_scaled, next(products), grad, d_q)
                from_queries = next(products)
                rows.run(_add_scaled, from_queries, value, d_k)
                rows.run(_add_dots, k, from_queries, d_value)
            rows.write(d_q, d_phi_q[part])
            rows.write(d_k, d_phi_k[part])
        rows.write(d_values[:-1].T, d_v[:, head])
    return [d_phi_q, d_phi_k, d_v, t.weight_gradient()]


def _fresh(like: Tensor) -> Tensor:
    return torch.from_numpy(empty(*like.shape))


class _Rows:
    """Copies between tensors in the order of the nodes and arrays in the order of a block."""

    def __init__(self, nodes: Tensor) -> None:
        self.nodes, self.ptr = nodes.numpy(), np.arange(len(nodes) + 1)

    def channels(self, x: Tensor, last: Tensor) -> ndarray:
        """[E + 1, N] from [N, E] and [N]."""
        out = empty(x.shape[1] + 1, len(self.nodes))
        self.read(x, out[:-1].T)
        self.read(last[:, None], out[-1:].T)
        return out

    def read(self, x: Tensor, array: ndarray) -> None:
        array[:, x.shape[1] :] = 0
        self.run(_copy, x.numpy(force=True), self.nodes, array, self.ptr, x.shape[1])

    def write(self, array: ndarray, x: Tensor) -> None:
        self.run(_copy, array, self.ptr, x.numpy(), self.nodes, x.shape[1])

    def run(self, loop: Any, *arguments: Any) -> None:
        by_rows(loop, self.ptr, 8 * LANES * len(self.nodes), *arguments)


@compiled("void(i8[::1], f4[:, ::1], f4[::1], f4[:, ::1], i8, i8)")
def _add_scaled(_: ndarray, x: ndarray, by: ndarray, out: ndarray, first: int, last: int) -> None:
    for i in range(first, last):
        add_to(row(out, i, 0), load(row(x, i, 0)) * at(by, i))


@compiled("void(i8[::1], f4[:, ::1], f4[:, ::1], f4[::1], i8, i8)")
def _add_dots(_: ndarray, x: ndarray, y: ndarray, out: ndarray, first: int, last: int) -> None:
    for i in range(first, last):
        out[i] += total(load(row(x, i, 0)) * load(row(y, i, 0)))


@compiled("void(i8[::1], f4[:, :], i8[::1], f4[:, :], i8[::1], i8, i8, i8)")
def _copy(
    _: ndarray,
    x: ndarray,
    source: ndarray,
    out: ndarray,
    target: ndarray,
    width: int,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        prefetch(row(x, ahead(source, i + _AHEAD), 0))
        prefetch(row(out, ahead(target, i + _AHEAD), 0))
        j, k = np.uint64(at(source, i)), np.uint64(at(target, i))
        for c in range(np.uint64(width)):
            out[k, c] = x[j, c]
