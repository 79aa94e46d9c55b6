"""Builds every Triton kernel for the chip named, with no GPU, just as the ops would launch it."""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from gkat.ops import choice, factored, pieces, softmax


def build(kernel, programs, *arguments, **sizes):
    built = kernel.warmup(*arguments, grid=(programs,), **sizes)
    print(kernel.__module__, kernel.__name__, dtype, len(built.asm["cubin"]), built.metadata.shared)


chip = SimpleNamespace(
    get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
    get_current_device=lambda: 0,
    get_current_stream=lambda _: 0,
)
triton.runtime.driver.set_active(chip)
pieces.launch = build
# Triton builds other code for a size of 1, and for a multiple of 16.
for dtype, (heads, width) in zip(choice._DTYPES, [(2, 8), (4, 16), (1, 1)], strict=True):
    choice._TRIAL = 1100, heads, width
    for op in (factored, softmax):
        op._trial(op._ways._module("gpu"), *choice.trial_inputs(torch.device("cpu"), dtype))

if sys.argv[1] == "80":  # The largest sizes that the kernels take, with fixed mask weights.
    choice._TRIAL = 1100, 2, 64
    q, k, v, grad, t = choice.trial_inputs(torch.device("cpu"), dtype)
    side, gpu = factored.Side(*t.pattern[:2], t.weight.log()), factored._ways._module("gpu")
    arguments = q, k, v, grad[:64, 0], 0.1, side, side
    gpu.backward(*arguments, gpu.forward(*arguments), grad, False)
    choice._TRIAL, gpu = (1100, 2, 256), softmax._ways._module("gpu")
    q, k, v, grad, t = choice.trial_inputs(torch.device("cpu"), dtype)
    gpu.backward(q, k, v, t, gpu.forward(q, k, v, t)[1], grad, False)
