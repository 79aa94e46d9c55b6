"""The private torch functions that gkat calls, each with a slower way for when it is gone."""

import traceback

from torch import _C


def is_transformed() -> bool:
    """Whether a dispatch mode or a `torch.func` transform may be watching. True is always safe."""
    try:
        return _C._len_torch_dispatch_stack() > 0 or _C._are_functorch_transforms_active()
    except AttributeError:
        return True


def is_recomputing() -> bool:
    """Whether activation checkpointing is repeating a forward pass."""
    try:
        return _C._current_graph_task_id() != -1
    except AttributeError:
        return any(
            frame.f_globals.get("__name__") == "torch.utils.checkpoint"
            and frame.f_code.co_name in ("backward", "recompute_fn")
            for frame, _ in traceback.walk_stack(None)
        )
