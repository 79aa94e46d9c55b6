"""A torch custom op with a short cut for ordinary calls."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gkat.ops.internals import is_transformed


class Operation:
    """Declared like `torch.library.custom_op`, and that is what compilers and tracers see.

    Other calls skip the dispatcher, which on a small graph costs more than the loop behind it.
    The first argument is a tensor, and no tensor in a list takes a gradient.
    """

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.op = torch.library.custom_op(f"gkat::{name}", function, mutates_args=())
        self.register_fake = self.op.register_fake
        self.eager: Callable[..., Any] | None = None

    def register_autograd(self, backward: Callable[..., tuple], remember: Callable) -> None:
        def checked(ctx: Any, grad: Tensor | None, *rest: Any) -> tuple:
            """An undefined first gradient means that all are undefined."""
            return (
                (None,) * len(ctx.needs_input_grad) if grad is None else backward(ctx, grad, *rest)
            )

        self.op.register_autograd(checked, setup_context=remember)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = self.function(*inputs)
            remember(ctx, inputs, output)
            return output

        def gradients(ctx: Any, *grads: Tensor) -> tuple:
            return tuple(None if isinstance(g, list) else g for g in checked(ctx, *grads))

        methods = {"forward": staticmethod(forward), "backward": staticmethod(gradients)}
        self.eager = type(self.name, (torch.autograd.Function,), methods).apply  # type: ignore[attr-defined]

    def __call__(self, *inputs: Any) -> Any:
        if torch.compiler.is_compiling() or is_traced(inputs[0]):
            return self.op(*inputs)
        if not torch.is_grad_enabled():
            return self.function(*inputs)
        # With no gradient of its own, the op raises where a second derivative is asked for.
        return (self.eager or self.op)(*inputs)


def operation(name: str) -> Callable[[Callable[..., Any]], Operation]:
    return lambda function: Operation(name, function)


def is_traced(first: Tensor) -> bool:
    return (
        type(first) not in (Tensor, nn.Parameter)
        or first.is_meta
        or is_transformed()
        or torch.jit.is_tracing()
    )
