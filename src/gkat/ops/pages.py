"""Linear layers and sums whose results lie on huge pages.

Torch takes a large tensor from the system in small pages, and faulting those in can cost more than
the product that fills them. Small weights also go through the loops of `narrow.py`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from gkat.ops import narrow
from gkat.ops.operation import is_traced
from gkat.ops.runtime import empty, is_compiled_for

_LEAST = 1 << 18  # numbers; with fewer, redirecting a call costs more than it saves


def huge_pages(x: Tensor) -> AbstractContextManager:
    """A context for the linear layers of `x`. They are called as usual, so hooks still run."""
    return _Redirect() if _is_large(x) else nullcontext()


def add(x: Tensor, y: Tensor) -> Tensor:
    """`x + y` of one shape."""
    return _Add.apply(x, y) if _is_large(x) and _is_plain(y) else x + y


def _is_large(x: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    return _is_plain(x) and x.numel() >= _LEAST


def _fresh(*shape: int) -> Tensor:
    return torch.from_numpy(empty(*shape))


def _is_plain(x: Tensor) -> bool:
    return not is_traced(x) and x.layout == torch.strided and is_compiled_for(x)


class _Redirect(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], _types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        linear = func is F.linear and len(args) == 3 and args[0].dim() == args[1].dim() == 2
        linear = linear and args[0].shape[1] == args[1].shape[1]  # else torch names the fault
        if linear and all(x is None or _is_plain(x) for x in args):
            return _Linear.apply(*args)
        return func(*args, **kwargs or {})


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        return torch.add(x, y, out=_fresh(*x.shape))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, grad


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _times(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        plain = _is_plain(grad) and not torch.is_grad_enabled()  # ours have no second derivative
        fits = plain and narrow.takes(x, weight) and grad.is_contiguous()
        return (
            (_times(grad, weight, None) if plain else grad @ weight) if wanted[0] else None,
            (narrow.gram(grad, x) if fits else grad.T @ x) if wanted[1] else None,
            grad.sum(0) if wanted[2] else None,
        )


def _times(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if narrow.takes(x, weight):
        return narrow.times(x, weight, bias)
    out = torch.mm(x, weight, out=_fresh(len(x), weight.shape[1]))
    return out if bias is None else out.add_(bias)
