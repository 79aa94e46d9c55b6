"""Exact softmax attention over a sparse mask, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops.choice import Ways, wide_dtype
from gkat.ops.operation import operation
from gkat.ops.sparse import Pattern, SparseMatrix


def sparse_attention(
    q: Tensor, k: Tensor, v: Tensor, t: SparseMatrix, own: bool = False
) -> tuple[Tensor, Tensor]:
    """`Σ_j T_ij exp(q_i·k_j / √D) v_j / Σ_j |T_ij| exp(q_i·k_j / √D)`.

    A row with no weight gives 0, or with `own` its `v_i`, which waits for the device.

    Returns:
        The [Nq, H, E] means, and [Nq, H] whether a row had no weight at all.
    """
    out, level = _forward(q, k, v, t.weight, *t.pattern, own)
    return out, level == -torch.inf


def _trial(way: Any, q: Tensor, k: Tensor, v: Tensor, grad: Tensor, t: SparseMatrix) -> list:
    out, level = way.forward(q, k, v, t)
    return [out, level, *way.backward(q, k, v, t, level, grad, True)]


_ways = Ways(__name__, _trial)


def _arguments(*tensors: Tensor) -> tuple:
    q, k, v, weight = (tensor.detach() for tensor in tensors[:4])
    return q, k, v, SparseMatrix(Pattern(*tensors[4:]), weight)


@operation("sparse_attention")
def _forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    weight: Tensor,
    ptr: Tensor,
    col: Tensor,
    t_ptr: Tensor,
    t_row: Tensor,
    t_order: Tensor,
    own: bool,
) -> tuple[Tensor, Tensor]:
    """The output, and the logarithm of its denominator."""
    arguments = _arguments(q, k, v, weight, ptr, col, t_ptr, t_row, t_order)
    out, level = _ways.run("forward", weight, *arguments)
    if own:
        empty = _empty(level)
        out[empty] = v.detach()[empty].to(out.dtype)
    return out, level


@operation("sparse_attention_backward")
def _backward(
    grad: Tensor, inputs: list[Tensor], level: Tensor, weights: bool, own: bool
) -> list[Tensor]:
    """The gradients of q, k and v, and if `weights` those of T's entries, as [Z, H]."""
    gradients = _ways.run("backward", inputs[3], *_arguments(*inputs), level, grad, weights)
    if own:
        empty = _empty(level)
        gradients[2][empty] += grad[empty]
    return gradients


def _empty(level: Tensor) -> tuple[Tensor, ...]:
    return level.isneginf().nonzero(as_tuple=True)


@_forward.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    level = q.new_empty(q.shape[:2], dtype=wide_dtype(q))
    return level.new_empty(*level.shape, v.shape[2]), level


@_backward.register_fake
def _(grad: Tensor, inputs: list[Tensor], level: Tensor, weights: bool, own: bool) -> list[Tensor]:
    shape = (inputs[3].shape[0], grad.shape[1]) if weights else (0,)
    dtype = torch.promote_types(grad.dtype, inputs[3].dtype) if weights else grad.dtype
    return [*(grad.new_empty(x.shape) for x in inputs[:3]), grad.new_empty(shape, dtype=dtype)]


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    *tensors, ctx.own = inputs
    ctx.save_for_backward(*tensors, output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple:
    saved, weights = list(ctx.saved_tensors), ctx.needs_input_grad[3]
    *d_inputs, d_weight = _backward(grad, saved[:9], saved[9], weights, ctx.own)
    return *d_inputs, d_weight.sum_to_size(saved[3].shape) if weights else None, *[None] * 6


_forward.register_autograd(_gradients, _remember)
