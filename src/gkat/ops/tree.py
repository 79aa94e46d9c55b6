"""`Σ_j w^dist(i, j) x_j` on a forest, in two passes, as a torch custom op."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from gkat.ops.compiler import compiled
from gkat.ops.operation import operation
from gkat.ops.pool import run
from gkat.ops.runtime import is_compiled_for, threads_for
from gkat.ops.vector import row


@operation("tree_product")
def tree_product(x: Tensor, parent: Tensor, order: Tensor, w: float) -> Tensor:
    """For [N, C] x. `parent` is -1 at a root, and `order` lists parents before their children."""
    if not is_compiled_for(x):
        return tree_product_reference(x, parent, w)
    out, threads = x.detach().clone(memory_format=torch.contiguous_format), threads_for(x.numel())
    cuts = [x.shape[1] * part // threads for part in range(threads + 1)]
    arrays = out.numpy(), parent.numpy(), order.numpy()
    run(_passes, [(*arrays, w, *cuts[i : i + 2]) for i in range(threads)], threads)
    return out


def tree_product_reference(x: Tensor, parent: Tensor, w: float) -> Tensor:
    """The same passes by doubling: round k reaches the ancestors 2^k levels up."""
    jumps, ancestor, weight = [], parent, w
    while weight > 0 and len(nodes := (ancestor >= 0).nonzero()[:, 0]):
        jumps.append((nodes, ancestor[nodes], weight))
        ancestor, weight = torch.where(ancestor >= 0, ancestor[ancestor], -1), weight * weight
    for nodes, above, weight in jumps:
        x = x.index_add(0, above, x[nodes], alpha=weight)
    x = torch.where((parent < 0)[:, None], x, (1 - w * w) * x)
    for nodes, above, weight in jumps:
        x = x.index_add(0, nodes, x[above], alpha=weight)
    return x.contiguous()


@compiled("void(f4[:, ::1], i8[::1], i8[::1], f8, i8, i8)", allocates=True)
def _passes(x: ndarray, parent: ndarray, order: ndarray, w: float, first: int, last: int) -> None:
    step, rest = np.float32(w), np.float32(1 - w * w)
    for child in order[::-1]:
        if parent[child] >= 0:
            below, above = row(x, child, 0), row(x, parent[child], 0)
            for c in range(first, last):
                above[c] += step * below[c]
    for child in order:
        if parent[child] >= 0:
            below, above = row(x, child, 0), row(x, parent[child], 0)
            for c in range(first, last):
                below[c] = step * above[c] + rest * below[c]


@tree_product.register_fake
def _(x: Tensor, parent: Tensor, order: Tensor, w: float) -> Tensor:
    return x.new_empty(x.shape)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:3])
    ctx.w = inputs[3]


def _gradients(ctx: Any, grad: Tensor) -> tuple:
    return tree_product(grad, *ctx.saved_tensors, ctx.w), None, None, None  # T is symmetric


tree_product.register_autograd(_gradients, _remember)
