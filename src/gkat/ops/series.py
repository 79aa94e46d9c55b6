"""`Σ_t c_t W^t x` for a fixed, symmetric, sparse W by Horner's rule, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops.products import add_spmm_cpu, spmm_plain
from gkat.ops.runtime import is_compiled_for, round_up, zeros
from gkat.ops.vector import TILE


@torch.library.custom_op("gkat::series_product", mutates_args=())
def series_product(x: Tensor, ptr: Tensor, col: Tensor, weight: Tensor, c: list[float]) -> Tensor:
    """For [N, C] x, and W by row with [Z, 1] weights."""
    if not is_compiled_for(x):
        return series_product_plain(x, ptr, col, weight, c)
    # Two buffers serve every term: fresh memory would cost more than the sums.
    width = x.shape[1]
    out, before = (zeros(len(x), round_up(width, TILE)) for _ in range(2))
    torch.mul(x.detach(), c[-1], out=out[:, :width])
    for coefficient in reversed(c[:-1]):
        out, before = before, out
        torch.mul(x.detach(), coefficient, out=out[:, :width])
        add_spmm_cpu(ptr, col, weight, before.numpy(), out.numpy())
    return out[:, :width].contiguous().detach()


def series_product_plain(
    x: Tensor, ptr: Tensor, col: Tensor, weight: Tensor, c: list[float]
) -> Tensor:
    out = c[-1] * x
    for coefficient in reversed(c[:-1]):
        out = spmm_plain(ptr, col, weight, out[:, None])[:, 0] + coefficient * x
    return out.contiguous()


@series_product.register_fake
def _(x: Tensor, *matrix: Any) -> Tensor:
    return x.new_empty(x.shape)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:4])
    ctx.c = inputs[4]


def _gradients(ctx: Any, grad: Tensor) -> tuple:
    return series_product(grad, *ctx.saved_tensors, ctx.c), None, None, None, None


series_product.register_autograd(_gradients, setup_context=_remember)
