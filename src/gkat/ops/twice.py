"""Second derivatives for an op whose own backward pass has none."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., tuple[Tensor, ...]]


def twice_differentiable(fast: Function, reference: Function, *inputs: Tensor) -> Any:
    """`fast(*inputs)`. A backward pass with `create_graph` goes through `reference` instead."""
    outputs = fast(*inputs)
    if torch.compiler.is_compiling() or not outputs[0].requires_grad:
        return outputs
    return _Switch.apply(reference, len(inputs), *inputs, *outputs)


class _Switch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, reference: Function, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.reference, ctx.count = reference, count
        ctx.save_for_backward(*tensors[:count])
        return tuple(output.detach() for output in tensors[count:])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple:
        if not torch.is_grad_enabled():
            return None, None, *[None] * ctx.count, *grads
        # One input may stem from another, and views keep their gradients apart.
        inputs = [x.view_as(x) for x in ctx.saved_tensors]
        wanted = [x for x in inputs if x.requires_grad]
        outputs = ctx.reference(*inputs)
        pairs = [(y, grad) for y, grad in zip(outputs, grads, strict=True) if y.requires_grad]
        ys, grads = zip(*pairs, strict=True)
        found = iter(torch.autograd.grad(ys, wanted, grads, create_graph=True))
        d_inputs = [next(found) if x.requires_grad else None for x in inputs]
        return None, None, *d_inputs, *[None] * len(outputs)
