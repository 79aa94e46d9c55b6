"""Linear attention over a factored mask, as a torch custom op."""

from typing import Any

import torch
from torch import Tensor

from gkat.ops import factored_cpu, factored_plain
from gkat.ops.runtime import is_compiled_for
from gkat.ops.sparse import Side


def factored_attention(
    a: Tensor, b: Tensor, v: Tensor, queries: Side, keys: Side
) -> tuple[Tensor, Tensor]:
    """The mean of `v_j` under the weights `Σ_r ψ(i)_r ψ(j)_r exp(a_i)·exp(b_j)`.

    Args:
        a, b: [Nq, H, M] and [Nk, H, M] log-features; -inf is a feature of zero.
        v: [Nk, H, E] values.
        queries, keys: The two factors, by column.

    Returns:
        The [Nq, H, E] means, and [Nq, H] whether a row had no weight at all.
    """
    out, denominator, _ = _forward(a, b, v, *queries, *keys)
    return out, denominator == 0


@torch.library.custom_op("gkat::factored_attention", mutates_args=())
def _forward(
    a: Tensor,
    b: Tensor,
    v: Tensor,
    q_ptr: Tensor,
    q_index: Tensor,
    q_log_psi: Tensor,
    k_ptr: Tensor,
    k_index: Tensor,
    k_log_psi: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    way = factored_cpu if is_compiled_for(a) else factored_plain
    sides = Side(q_ptr, q_index, q_log_psi), Side(k_ptr, k_index, k_log_psi)
    out, denominator, shift = way.forward(a.detach(), b.detach(), v.detach(), *sides)
    return out, denominator, shift


@torch.library.custom_op("gkat::factored_attention_backward", mutates_args=())
def _backward(
    inputs: list[Tensor], outputs: list[Tensor], grad: Tensor, weights: bool
) -> list[Tensor]:
    a, b, v, *sides = (tensor.detach() for tensor in inputs)
    out, denominator, shift = (tensor.detach() for tensor in outputs)
    d_numerator = grad.detach() * torch.where(denominator == 0, 0.0, 1 / denominator)[..., None]
    d_denominator = -(d_numerator * out).sum(2)
    way = factored_cpu if is_compiled_for(a) else factored_plain
    return way.backward(
        a, b, v, Side(*sides[:3]), Side(*sides[3:]), d_numerator, d_denominator, shift, weights
    )


@_forward.register_fake
def _(a: Tensor, b: Tensor, v: Tensor, *sides: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows = a.shape[:2]
    return a.new_empty(*rows, v.shape[2]), a.new_empty(rows), a.new_empty(rows)


@_backward.register_fake
def _(inputs: list[Tensor], outputs: list[Tensor], grad: Tensor, weights: bool) -> list[Tensor]:
    d_psi = [grad.new_empty(inputs[i].shape[0] if weights else 0, grad.shape[1]) for i in (5, 8)]
    return [*(grad.new_empty(tensor.shape) for tensor in inputs[:3]), *d_psi]


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(*output[1:])


def _gradients(ctx: Any, grad: Tensor, *_: Tensor) -> tuple:
    saved = list(ctx.saved_tensors)
    weights = ctx.needs_input_grad[5] or ctx.needs_input_grad[8]
    d_a, d_b, d_v, d_q_psi, d_k_psi = _backward(saved[:9], saved[9:], grad, weights)
    if weights:
        d_q_psi, d_k_psi = d_q_psi.sum_to_size(saved[5].shape), d_k_psi.sum_to_size(saved[8].shape)
    else:
        d_q_psi = d_k_psi = None
    return d_a, d_b, d_v, None, None, d_q_psi, None, None, d_k_psi


_forward.register_autograd(_gradients, setup_context=_remember)
