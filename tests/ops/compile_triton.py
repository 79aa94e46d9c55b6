"""Builds Triton kernels with no GPU, just as the ops would launch them, and prints JSON lines.

python tests/ops/compile_triton.py CHIP JOB...    such as: 89 narrow batches
"""

import functools
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import product
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

import gkat
from gkat import functional
from gkat.ops import choice, factored, pieces, softmax

CPU = torch.device("cpu")


@functools.cache
def resources(cubin):
    """What ptxas has given a thread. Registers spill to the stack, which has no other use."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.check_output(command, text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    return {"registers": int(registers), "spilled": int(stack), "size": len(cubin)}


def inputs(dtype, heads, width, only=""):
    """For launches that build the kernels whose names end in `only`."""

    def build(kernel, programs, *arguments, **sizes):
        if (name := f"{kernel.__module__}.{kernel.__name__}").endswith(only):
            built = kernel.warmup(*arguments, grid=(programs,), **sizes)
            about = {"kernel": name, "dtype": str(dtype), "heads": heads, "width": width}
            used = resources(built.asm["cubin"]) | {"shared": built.metadata.shared}
            print(json.dumps(about | used))

    pieces.launch, choice._TRIAL = build, (1100, heads, width)
    return choice.trial_inputs(CPU, dtype)


def both_passes(op, *given):
    op._trial(op._ways._module("gpu"), *given)


def with_fixed_weights(q, k, v, grad, t):
    side, gpu = factored.Side(*t.pattern[:2], t.weight.log()), factored._ways._module("gpu")
    arguments = q, k, v, grad[: q.shape[2], 0], 0.1, side, side
    gpu.backward(*arguments, gpu.forward(*arguments), grad, False)


def dtypes():
    """Triton builds other code for a size of 1, and for a multiple of 16."""
    for dtype, shape in zip(choice._DTYPES, [(2, 8), (4, 16), (1, 1)], strict=True):
        for op in (factored, softmax):
            both_passes(op, *inputs(dtype, *shape))


def largest():
    """The largest sizes that the kernels take, with fixed mask weights."""
    with_fixed_weights(*inputs(torch.float16, 2, 64))
    q, k, v, grad, t = inputs(torch.float16, 2, 256)
    gpu = softmax._ways._module("gpu")
    gpu.backward(q, k, v, t, gpu.forward(q, k, v, t)[1], grad, False)


def backward():
    """The factored backward kernel, in a shape that takes many registers."""
    both_passes(factored, *inputs(torch.bfloat16, 2, 8, "_backward"))


def narrow():
    """That kernel in every variant up to width 16, which takes minutes."""
    for dtype, heads, width in product(choice._DTYPES, (1, 2, 16), (1, 8, 16)):
        both_passes(factored, *inputs(dtype, heads, width, "_backward"))
        with_fixed_weights(*inputs(dtype, heads, width, "_backward"))


def batches():
    """How often each kernel would be compiled, for layers that train on 50 graphs."""
    keys, flags = defaultdict(set), []

    def count(*, key, fn, **_):
        keys[f"{fn.module}.{fn.name} {flags}"].add(str(key))
        return True  # Triton then skips the compilation.

    def launch(kernel, programs, *arguments, **sizes):
        flags[:] = layer, sizes.get("QUERIES")
        kernel.device_caches[0][0].clear()  # of what an earlier job has built
        kernel.warmup(*arguments, grid=(programs,), **sizes)

    pieces.launch, triton.knobs.runtime.jit_cache_hook = launch, count
    choice.is_for_triton = functional.is_for_triton = lambda _: True
    factored._ways.trusted = softmax._ways.trusted = {(CPU, torch.float32)}
    torch.manual_seed(0)
    for kernel in (gkat.kernels.LearnedWalk(2), gkat.kernels.Adjacency()):
        layer, conv = type(kernel).__name__, gkat.nn.GKATConv(4, 8, 2, kernel=kernel)
        for nodes in range(1, 50):
            edges = torch.randint(nodes, (2, 3 * nodes - 3))
            conv(torch.randn(nodes, 4), edges).sum().backward()
        hub = torch.stack([torch.arange(1100), torch.zeros(1100, dtype=torch.int64)])
        conv(torch.randn(1100, 4), hub).sum().backward()
    triton.knobs.runtime.jit_cache_hook = None
    print(json.dumps({name: len(own) for name, own in keys.items()}))


if __name__ == "__main__":
    chip = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(chip)
    jobs = {job.__name__: job for job in (dtypes, largest, backward, narrow, batches)}
    for name in sys.argv[2:]:
        jobs[name]()
