"""What PyG asks of a layer, without importing PyG."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from gkat.kernels.base import check_choice


class PyGLayer(nn.Module):
    """A module that is also a `MessagePassing` in any process that has imported PyG.

    `to_hetero` and the explainers pick out layers by that class and silently pass over all others,
    so it becomes this class's base. They all walk the model first, which is the last moment for it.
    Only the name is inherited: there is no `propagate`, and pickles do not mention PyG.
    """

    explain: bool | None = None
    """PyG's explainers set this while their edge mask is on. False leaves the layer out."""

    def __init__(self, aggr: str, flow: str) -> None:
        nn.Module.__init__(self)
        if aggr not in ("add", "sum"):
            raise ValueError(f"aggr must be 'add', as attention is a weighted sum, not {aggr!r}")
        self.aggr = aggr
        self.flow = check_choice("flow", flow, ("source_to_target", "target_to_source"))
        # PyG reads and writes these by name.
        self._edge_mask: Tensor | None = None
        self._apply_sigmoid = True
        self._alpha: Tensor | None = None
        self._message_forward_hooks: OrderedDict[int, Callable] = OrderedDict()
        _join_pyg()

    __repr__ = nn.Module.__repr__
    __setstate__ = nn.Module.__setstate__

    def named_modules(self, *arguments: Any, **options: Any) -> Iterator[tuple[str, nn.Module]]:
        if not torch.compiler.is_compiling():
            _join_pyg()
        return nn.Module.named_modules(self, *arguments, **options)

    def register_message_forward_hook(self, hook: Callable) -> RemovableHandle:
        """As in PyG, `hook(layer, inputs, messages)` sees and may replace what each edge sends."""
        handle = RemovableHandle(self._message_forward_hooks)
        self._message_forward_hooks[handle.id] = hook
        return handle

    @property
    def _is_turned(self) -> bool:
        return self.flow == "target_to_source"

    def _hooked(self, messages: Tensor, weights: Tensor) -> Tensor:
        """The [E, channels] messages after the hooks, which may read the [E, H] weights."""
        self._alpha = weights
        try:
            for hook in list(self._message_forward_hooks.values()):
                changed = hook(self, ({},), messages)
                messages = messages if changed is None else changed
        finally:
            self._alpha = None
        return messages

    def _explainers_mask(self, edges: int) -> Tensor:
        """[E] how much of each edge an explainer keeps."""
        if self._edge_mask is None:
            raise NotImplementedError(
                f"{type(self).__name__} has explain = True but no edge mask. An explainer that "
                "rewrites messages, as GraphMaskExplainer does, cannot work on it; GNNExplainer "
                "and PGExplainer can. Set explain = None to use the layer again."
            )
        keep = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        if keep.shape != (edges,):
            raise ValueError(
                f"The explainer's edge mask has shape {list(keep.shape)}, but this layer got "
                f"{edges} edges. Pass it the explained edge_index, or set its explain = False."
            )
        if not (keep.isfinite() & (keep >= 0)).all():
            raise ValueError("The explainer's edge mask has a negative, NaN or infinite value")
        return keep.to(torch.promote_types(keep.dtype, torch.float32))


def _join_pyg() -> None:
    base = getattr(sys.modules.get("torch_geometric.nn.conv"), "MessagePassing", None)
    if isinstance(base, type) and not issubclass(PyGLayer, base):
        PyGLayer.__bases__ = (base,)
