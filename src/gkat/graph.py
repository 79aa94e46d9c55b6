"""A validated graph, or a packed batch of graphs, with its prepared structure."""

import copy
import operator
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

_MOST_PREPARED = 32
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


class Graph:
    """A graph in PyG's conventions, checked once and never changed.

    `A[i, j]` is the weight of the edge `j → i`: a target attends to its sources. Repeated edges
    add up. The tensors are copied, so what a kernel has prepared for a graph cannot go stale.

    Args:
        edge_index: [2, E] integers, sources above targets. List an undirected edge both ways.
        num_nodes: The number of nodes, including those that no edge names.
        edge_weight: [E] finite, non-negative weights; 1 by default. Masks are float64 if these
            are, and of torch's default dtype otherwise.
        batch: [N] the graph that each node belongs to, in any order.
        num_graphs: Needed only where the last graphs of a batch are empty.
        edge_time, node_time: [E] when each edge came, and [N] the time as of which each node is
            seen. Only `TemporalWalk` reads these, and the next.
        edge_type: [E] each edge's relation, counted from 0.
    """

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
        *,
        edge_time: Tensor | None = None,
        node_time: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> None:
        self.num_nodes = check_count("num_nodes", num_nodes, 0)
        check_index("edge_index", edge_index, self.num_nodes)
        if edge_index.dim() != 2 or edge_index.shape[0] != 2:
            raise ValueError(f"edge_index must have shape [2, E], not {list(edge_index.shape)}")
        if num_graphs is not None:
            num_graphs = check_count("num_graphs", num_graphs, 0)
        check_weight(edge_weight, edge_index)
        _check_batch(batch, edge_index, self.num_nodes, num_graphs)
        if edge_type is not None:
            check_index("edge_type", edge_type, None)
            _check_beside("edge_type", edge_type, edge_index.shape[1], edge_index)

        with _ordinary_tensors():
            self.edge_index = edge_index.to(torch.int64, copy=True)
            self.edge_weight = None if edge_weight is None else edge_weight.clone()
            self.edge_time = _times("edge_time", edge_time, edge_index.shape[1], edge_index)
            self.node_time = _times("node_time", node_time, self.num_nodes, edge_index)
            self.edge_type = None if edge_type is None else edge_type.to(torch.int64, copy=True)
            if batch is None:
                self.batch = self.edge_index.new_zeros(self.num_nodes)
            else:
                self.batch = batch.to(torch.int64, copy=True)
            self.sizes = torch.bincount(self.batch, minlength=num_graphs or 1)
        self.num_graphs = len(self.sizes)
        self.num_pairs = int(self.sizes.square().sum())
        self.dtype = dtype_for(edge_weight)
        self._prepared: dict[Hashable, Any] = {}

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def device(self) -> torch.device:
        return self.edge_index.device

    def weights(self) -> Tensor:
        """The [E] edge weights in the graph's dtype, ones if it has none."""
        if self.edge_weight is None:
            return torch.ones(self.num_edges, dtype=self.dtype, device=self.device)
        return self.edge_weight.to(self.dtype)

    def was_made_of(self, edge_index: Any, num_nodes: int, edge_weight: Any, batch: Any) -> bool:
        """Whether these arguments would give this graph again. Asking is cheaper than building."""

        def same(own: Tensor | None, given: Any) -> bool:
            if own is None or not isinstance(given, Tensor):
                return own is None and given is None
            if given.layout != own.layout or given.device != own.device:
                return False
            given = given.long() if own.dtype == torch.int64 and given.dtype in _INTEGERS else given
            return given.dtype == own.dtype and torch.equal(own, given)

        return (
            (num_nodes, dtype_for(self.edge_weight)) == (self.num_nodes, self.dtype)
            and (self.num_graphs == 1 if batch is None else same(self.batch, batch))
            and same(self.edge_weight, edge_weight)
            and same(self.edge_index, edge_index)
        )

    def prepared(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build()` returns, computed once for each `key` and moved along by `to`."""
        value = self._prepared.get(key)
        return self._prepare(key, build) if value is None else value

    @torch.compiler.disable
    def _prepare(self, key: Hashable, build: Callable[[], T]) -> T:
        with _ordinary_tensors(), torch.no_grad():
            value = _moved(build(), self.device)
        # A new dict, as another thread may be reading the old one.
        self._prepared = dict([*list(self._prepared.items())[1 - _MOST_PREPARED :], (key, value)])
        return value

    def to(self, device: torch.device | str) -> "Graph":
        """The same graph, with all that was prepared for it, on another device."""
        other = copy.copy(self)
        with _ordinary_tensors():
            movable = {k: v for k, v in vars(self).items() if k not in ("edge_time", "node_time")}
            vars(other).update(_moved(movable, torch.device(device)))
        return other

    def _turned(self) -> "Graph":
        """With every edge reversed. There is nothing to check, so no device is waited for."""
        other = copy.copy(self)
        other.edge_index, other._prepared = self.edge_index.flip(0), {}
        return other

    def __repr__(self) -> str:
        return f"Graph(nodes={self.num_nodes}, edges={self.num_edges}, graphs={self.num_graphs})"


def rank_in_group(group: Tensor) -> Tensor:
    """For each element, how many earlier elements are of its group: a node's place in its graph."""
    ordered, order = group.sort(stable=True)
    place = torch.arange(len(group), device=group.device) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(group).index_copy_(0, order, place)


def check_count(name: str, value: Any, least: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count


def check_index_type(name: str, index: Any) -> None:
    if (
        not isinstance(index, Tensor)
        or index.layout != torch.strided
        or index.dtype not in _INTEGERS
    ):
        found = (
            f"{index.layout} {index.dtype}" if isinstance(index, Tensor) else type(index).__name__
        )
        raise TypeError(f"{name} must be a dense tensor with an integer dtype, not {found}")


def check_index(name: str, index: Any, bound: int | None) -> None:
    check_index_type(name, index)
    if index.numel() == 0:
        return
    low, high = int(index.min()), int(index.max())
    if low < 0:
        raise ValueError(f"{name} holds the negative index {low}")
    if bound is not None and high >= bound:
        raise ValueError(f"{name} holds the index {high}, which is out of range for {bound}")


def dtype_for(weight: Tensor | None) -> torch.dtype:
    double = weight is not None and weight.dtype == torch.float64
    return torch.float64 if double else torch.get_default_dtype()


def _check_beside(name: str, tensor: Tensor, length: int, edge_index: Tensor) -> None:
    if tensor.shape != (length,):
        raise ValueError(f"{name} must have shape [{length}], not {list(tensor.shape)}")
    if tensor.device != edge_index.device:
        raise ValueError(f"{name} is on {tensor.device}, but edge_index on {edge_index.device}")


def check_weight(weight: Tensor | None, edge_index: Tensor) -> None:
    if weight is None:
        return
    if not isinstance(weight, Tensor) or weight.is_complex():
        raise TypeError("edge_weight must be a tensor with a real dtype")
    _check_beside("edge_weight", weight, edge_index.shape[1], edge_index)
    for fault, bad in (("NaN or infinite", ~weight.isfinite()), ("negative", weight < 0)):
        if bad.any():
            edge = int(bad.nonzero()[0])
            raise ValueError(f"edge_weight[{edge}] is {fault}: {weight[edge].item()}")


def _times(name: str, times: Tensor | None, length: int, edge_index: Tensor) -> Tensor | None:
    if times is None:
        return None
    if not isinstance(times, Tensor) or times.is_complex():
        raise TypeError(f"{name} must be a tensor with a real dtype")
    _check_beside(name, times, length, edge_index)
    if (bad := ~times.isfinite()).any():
        raise ValueError(f"{name}[{int(bad.nonzero()[0])}] is NaN or infinite")
    return times.detach().cpu().to(torch.float64, copy=True)  # Not every device has float64.


def _check_batch(batch: Tensor | None, edge_index: Tensor, nodes: int, graphs: int | None) -> None:
    if batch is None:
        return
    check_index("batch", batch, graphs)
    _check_beside("batch", batch, nodes, edge_index)
    owner = batch[edge_index.long()]
    if not torch.equal(owner[0], owner[1]):
        edge = int((owner[0] != owner[1]).nonzero()[0])
        (source, target), (one, other) = edge_index[:, edge].tolist(), owner[:, edge].tolist()
        raise ValueError(
            f"edge {edge} of edge_index ({source} → {target}) runs between graphs {one} and "
            f"{other} of the batch"
        )


def _ordinary_tensors() -> torch.inference_mode:
    # What is built during an evaluation must still serve a later training step.
    return torch.inference_mode(False)


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor | Graph):
        return value.to(device)
    if isinstance(value, dict):
        return {key: _moved(item, device) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_moved(item, device) for item in value)
    return value
