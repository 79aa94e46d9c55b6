"""`Σ_t c_t W^t x` for a fixed, symmetric, sparse W by Horner's rule, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops.products import spmm_cpu, spmm_plain
from gkat.ops.runtime import is_compiled_for


@torch.library.custom_op("gkat::series_product", mutates_args=())
def series_product(x: Tensor, ptr: Tensor, col: Tensor, weight: Tensor, c: list[float]) -> Tensor:
    """For [N, C] x, and W by row with [Z, 1] weights."""
    x = x.detach()[:, None]
    out = c[-1] * x
    for coefficient in reversed(c[:-1]):
        if is_compiled_for(x):
            out = spmm_cpu(ptr, col, weight, out, None)
        else:
            out = spmm_plain(ptr, col, weight, out)
        out.add_(x, alpha=coefficient)
    return out[:, 0].contiguous().detach()


@series_product.register_fake
def _(x: Tensor, *matrix: Any) -> Tensor:
    return x.new_empty(x.shape)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:4])
    ctx.c = inputs[4]


def _gradients(ctx: Any, grad: Tensor) -> tuple:
    return series_product(grad, *ctx.saved_tensors, ctx.c), None, None, None, None


series_product.register_autograd(_gradients, setup_context=_remember)
