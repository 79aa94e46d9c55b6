"""Attention over a factored mask, linear or with exact softmax, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops.choice import Ways, wide_dtype
from gkat.ops.factored import blocks_reference, cpu
from gkat.ops.factored.blocks import Blocks
from gkat.ops.operation import operation
from gkat.ops.runtime import is_compiled_for
from gkat.ops.sparse import Side, SparseMatrix

# Exact softmax may score this many pairs × heads, or this many pairs for each entry of ψ.
_MOST_IN_LOOPS, _MOST_IN_TORCH, _MOST_EACH = 1 << 32, 1 << 29, 256


def factored_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: Side,
    keys: Side,
    projection: Tensor | None = None,
    curve: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """The mean of `v_j` under the weights `Σ_r ψ(i)_r ψ(j)_r exp(a_i)·exp(b_j)`.

    Args:
        q, k: [Nq, H, D] and [Nk, H, D]. With no projection they are the log-features `a` and `b`,
            where -inf is a feature of zero.
        v: [Nk, H, E] values.
        queries, keys: The two factors, by column.
        projection: A fixed [D, M] matrix W, for `a = qW` and `b = kW − curve · |k|²`.

    Returns:
        The [Nq, H, E] means, and [Nq, H] whether a row had no weight at all.
    """
    w = q.new_empty(0, 0) if projection is None else projection
    out, level = _forward(q, k, v, w, *queries, *keys, curve, False)
    return out, level == -torch.inf


def factored_softmax(
    q: Tensor, k: Tensor, v: Tensor, queries: Side, keys: Side
) -> tuple[Tensor, Tensor]:
    """The same under `Σ_r ψ(i)_r ψ(j)_r exp(q_i·k_j / √D)`: a column costs its nodes squared."""
    out, level = _forward(q, k, v, q.new_empty(0, 0), *queries, *keys, 0.0, True)
    return out, level == -torch.inf


def count_pairs(queries: Side, keys: Side) -> int:
    """Of all blocks together."""
    return int((queries.ptr.diff() * keys.ptr.diff()).sum())


def _trial(way: Any, q: Tensor, k: Tensor, v: Tensor, grad: Tensor, t: SparseMatrix) -> list:
    side = Side(t.pattern.ptr, t.pattern.col, t.weight.log())
    arguments = q, k, v, grad[: q.shape[2], 0] / 3, 0.1, side, side
    return [*(results := way.forward(*arguments)), *way.backward(*arguments, results, grad, True)]


_ways = Ways(__name__, _trial)


def _run(function: str, exact: bool, weight: Tensor, q: Tensor, *rest: Any) -> list[Tensor]:
    if not exact:
        return _ways.run(function, weight, q, *rest)
    k, v, _projection, _curve, *others = rest
    pairs, most = count_pairs(*others[:2]), _MOST_IN_LOOPS if is_compiled_for(q) else _MOST_IN_TORCH
    if pairs * q.shape[1] > most and pairs > _MOST_EACH * len(others[0].index):
        raise ValueError(
            f"Exact softmax under this mask scores {pairs:,} pairs of nodes × {q.shape[1]} heads, "
            f"over the limit of {most:,}. Pass a feature map, such as "
            "features=gkat.features.Favor(width), for attention in linear time."
        )
    if is_compiled_for(q):
        return getattr(cpu, function)(q, *rest, sweeps=[Blocks])
    return getattr(blocks_reference, function)(q, k, v, *others)


def _arguments(tensors: list[Tensor], curve: float) -> tuple:
    q, k, v, w, *sides = (tensor.detach() for tensor in tensors)
    return q, k, v, w, curve, Side(*sides[:3]), Side(*sides[3:])


@operation("factored_attention")
def _forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w: Tensor,
    q_ptr: Tensor,
    q_index: Tensor,
    q_log_psi: Tensor,
    k_ptr: Tensor,
    k_index: Tensor,
    k_log_psi: Tensor,
    curve: float,
    exact: bool,
) -> tuple[Tensor, Tensor]:
    """The output, and the logarithm of its denominator."""
    tensors = [q, k, v, w, q_ptr, q_index, q_log_psi, k_ptr, k_index, k_log_psi]
    out, level = _run("forward", exact, q, *_arguments(tensors, curve))
    return out, level


@operation("factored_attention_backward")
def _backward(
    grad: Tensor,
    inputs: list[Tensor],
    curve: float,
    exact: bool,
    results: list[Tensor],
    weights: bool,
) -> list[Tensor]:
    """The gradients of q, k and v, and if `weights` those of both sides' log ψ, as [H, Z]."""
    return _run("backward", exact, grad, *_arguments(inputs, curve), results, grad, weights)


@_forward.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    level = q.new_empty(q.shape[:2], dtype=wide_dtype(q))
    return level.new_empty(*level.shape, v.shape[2]), level


@_backward.register_fake
def _(
    grad: Tensor,
    inputs: list[Tensor],
    curve: float,
    exact: bool,
    results: list[Tensor],
    weights: bool,
) -> list[Tensor]:
    d_psi = [grad.new_empty(grad.shape[1], inputs[i].shape[0] if weights else 0) for i in (6, 9)]
    return [*(grad.new_empty(tensor.shape) for tensor in inputs[:3]), *d_psi]


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    *tensors, ctx.curve, ctx.exact = inputs
    ctx.save_for_backward(*tensors, *output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, grad: Tensor, _: Tensor) -> tuple:
    saved = list(ctx.saved_tensors)
    weights = ctx.needs_input_grad[6] or ctx.needs_input_grad[9]
    d_q, d_k, d_v, *by_head = _backward(grad, saved[:10], ctx.curve, ctx.exact, saved[10:], weights)
    d_q_psi, d_k_psi = (
        d_psi.T.sum_to_size(saved[i].shape) if ctx.needs_input_grad[i] else None
        for d_psi, i in zip(by_head, (6, 9), strict=True)
    )
    return d_q, d_k, d_v, None, None, None, d_q_psi, None, None, d_k_psi, None, None


_forward.register_autograd(_gradients, _remember)
