"""Block-Toeplitz products by FFT, as torch custom ops.

The FFT's error is relative to the largest entry, so it runs in float64, a few channels at a time.
No spectrum is kept for the backward pass.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.fft import irfftn, rfftn

from gkat.ops.operation import operation

_BLOCK = 1 << 19  # numbers in one transform


@operation("toeplitz_product")
def toeplitz_product(x: Tensor, table: Tensor) -> Tensor:
    """`out[i] = Σ_j table[j − i] x[j]` for [graphs, H, C, *s] x and a [1 or H, *(2s − 1)] table."""
    axes, padded = _plan(x)
    spectra = rfftn(table.double().flip(axes), padded, axes)
    middle: tuple = (..., *(slice(side - 1, 2 * side - 1) for side in x.shape[3:]))
    out = x.new_empty(x.shape)
    for head, part in _parts(x, padded):
        product = rfftn(x[part].double(), padded, axes).mul_(spectra[head % len(spectra)])
        out[part] = irfftn(product, padded, axes)[middle]
    return out


@operation("toeplitz_table_gradient")
def _table_gradient(x: Tensor, grad: Tensor) -> Tensor:
    """`Σ_i grad[i] x[i + offset]`, as [H, *(2s − 1)]."""
    axes, padded = _plan(x)
    spectra = x.new_zeros(x.shape[1], *padded[:-1], padded[-1] // 2 + 1, dtype=torch.complex128)
    for head, part in _parts(x, padded):
        product = rfftn(x[part].double(), padded, axes)
        spectra[head] += product.mul_(rfftn(grad[part].flip(axes).double(), padded, axes)).sum(
            (0, 1)
        )
    offsets: tuple = (..., *(slice(2 * side - 1) for side in x.shape[3:]))
    return irfftn(spectra, padded, axes)[offsets].clone(memory_format=torch.contiguous_format)


def _plan(x: Tensor) -> tuple[list[int], list[int]]:
    """The axes to transform, and their padded lengths."""
    return list(range(3 - x.dim(), 0)), [_quick_length(2 * side - 1) for side in x.shape[3:]]


def _parts(x: Tensor, padded: list[int]) -> Iterator[tuple[int, tuple]]:
    """Each head, with an index for a few of its channels."""
    width = max(1, _BLOCK // (x.shape[0] * math.prod(padded)))
    for head in range(x.shape[1]):
        for first in range(0, x.shape[2], width):
            yield head, (slice(None), head, slice(first, first + width))


def _quick_length(size: int) -> int:
    """The next length that is at most 16 times a power of two."""
    step = 1
    while size > 16 * step:
        step *= 2
    return -(-size // step) * step


@toeplitz_product.register_fake
def _(x: Tensor, table: Tensor) -> Tensor:
    return x.new_empty(x.shape)


@_table_gradient.register_fake
def _(x: Tensor, grad: Tensor) -> Tensor:
    return x.new_empty(x.shape[1], *(2 * side - 1 for side in x.shape[3:]), dtype=torch.float64)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gradients(ctx: Any, grad: Tensor) -> tuple:
    x, table = ctx.saved_tensors
    d_table = None
    if ctx.needs_input_grad[1]:
        d_table = _table_gradient(x, grad).sum_to_size(table.shape).to(table.dtype)
    return toeplitz_product(grad, table.flip(list(range(1, table.dim())))), d_table


toeplitz_product.register_autograd(_gradients, _remember)
