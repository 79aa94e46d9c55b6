"""Stand-ins for a GPU."""

import functools

import torch
from torch.utils._pytree import tree_map_only

from gkat import functional
from gkat.ops import choice, factored, softmax


def use_triton(device, patch):
    from gkat.ops import pieces
    from gkat.ops.factored import gpu as linear_gpu
    from gkat.ops.softmax import gpu as softmax_gpu

    def there_and_back(function, *arguments):
        calls.append(function.__name__)
        moved = tree_map_only(torch.Tensor, lambda x: x.to(device), arguments)
        return [result.cpu() for result in function(*moved)]

    def give_up(device, error):
        raise error

    calls = []
    for module in (choice, functional):
        patch.setattr(module, "is_for_triton", lambda x: x.dtype in choice._DTYPES)
    for module in (linear_gpu, softmax_gpu):
        for name in ("forward", "backward"):
            patch.setattr(module, name, functools.partial(there_and_back, getattr(module, name)))
    for op in (factored, softmax):
        patch.setattr(op._ways, "trusted", {(torch.device("cpu"), d) for d in choice._DTYPES})
    patch.setattr(choice, "_give_up", give_up)
    patch.setattr(choice, "_failed", set())
    patch.setattr(pieces, "LONGEST", 12)  # so that small graphs have hubs
    if device == "cpu":  # The interpreter's time goes by programs, whatever their size.
        patch.setattr(pieces, "TASKS", 256)
        prepare_once_a_launch(patch)
    return calls


def prepare_once_a_launch(patch):
    """The interpreter rewires Triton's language at every call inside a kernel, which takes a third
    of its time. That holds until the launch ends, so once for each module is enough."""
    from triton.runtime import interpreter

    prepare, run, prepared = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def prepare_once(function):
        if function.__module__ in prepared:
            return None
        prepared.add(function.__module__)
        return prepare(function)

    def run_afresh(*arguments, **options):
        prepared.clear()
        return run(*arguments, **options)

    patch.setattr(interpreter, "_patch_lang", prepare_once)
    patch.setattr(interpreter.GridExecutor, "__call__", run_afresh)
