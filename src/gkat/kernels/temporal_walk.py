"""The kernel in time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gkat.errors import InputError
from gkat.graph import Graph, check_count
from gkat.kernels.base import Kernel, check_graph, check_number, widened
from gkat.masks import SparseMask
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.ops.temporal import EventLists
from gkat.ops.temporal.walks import Step, temporal_walks

_MOST_WALKS_EACH = 10_000  # from a node
_PACE = 8  # Adam moves a parameter by about its rate in a step, and τ has decades to cross.


class Walked(NamedTuple):
    """What the weights of one `Step` rest on."""

    parent: Tensor
    relation: Tensor
    share: Tensor
    age: Tensor

    @staticmethod
    def of(step: Step, share: np.ndarray | float, dtype: torch.dtype) -> "Walked":
        """An event that has always been there does not fade."""
        numbers = share / step.choices, np.where(np.isfinite(step.age), step.age, 0)
        index = map(torch.from_numpy, (step.parent, step.route))
        return Walked(*index, *(torch.from_numpy(own).to(dtype) for own in numbers))


class _Edges(NamedTuple):
    lists: EventLists
    onward: Sequence[tuple[int, np.ndarray]]
    owner: int = 0

    def before(self, nodes: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.lists.before(nodes, until)


class TemporalWalk(Kernel):
    """Walks that step only to earlier edges, and fade with age at a rate that each head learns.

        T(i, j) = [i = j] + Σ_walks Π_s (w_{s, r_s} a_s / n_s) · exp(−(t_i − t_last) / τ)

    A walk from node i takes an incoming edge from before `node_time[i]`, then one of that edge's
    source from before that edge, and so on to j. Step s has an edge of weight `a_s` and relation
    `r_s`, one of the `n_s` that could be taken. Each head learns its own `w` and `τ`.

    The graph needs `edge_time`. Without `node_time`, every node stands just after the last edge.
    One layer reads nothing from a node's own time on. A second would read other nodes' states,
    each as of its own time, so stack layers only where all nodes have one time. Edge weights take
    no gradient.

    Args:
        heads: The layer's number of heads; 1 gives all heads the same mask.
        steps: The most edges of a walk.
        recent: A step takes only the latest so many edges of each relation. Of edges with one
            time, those later in `edge_index` count as later.
        scale: A typical age, in the unit of the times. At first the heads' `τ` range from a tenth
            of it to ten times as much.
        relations: How many values the graph's `edge_type` has.
    """

    sparse = True

    def __init__(
        self,
        heads: int = 1,
        steps: int = 2,
        *,
        recent: int = 8,
        scale: float = 1.0,
        relations: int = 1,
    ) -> None:
        super().__init__()
        self.heads, self.steps = check_count("heads", heads, 1), check_count("steps", steps, 1)
        self.recent = check_count("recent", recent, 1)
        self.relations = check_count("relations", relations, 1)
        self.scale = check_number("scale", scale, "(0, inf)")
        self.raw_tau = nn.Parameter(torch.empty(heads))
        self.log_weight = nn.Parameter(torch.empty(steps, relations, heads))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        decades = torch.linspace(-1, 1, self.heads) * (self.heads > 1)
        self.raw_tau.copy_(decades * math.log(10) / _PACE)
        self.log_weight.zero_()

    def time_constants(self) -> Tensor:
        """Each head's `τ`, in the unit of the times."""
        return self.scale * (_PACE * self.raw_tau).clamp(-30, 30).exp()

    def forward(self, graph: Graph) -> SparseMask:
        check_graph(graph)
        key = "temporal walks", self.steps, self.recent, self.relations
        pattern, order, walked = graph.prepared(key, lambda: self._walk(graph))
        ones = widened(self.raw_tau, graph).new_ones(graph.num_nodes, self.heads)
        return SparseMask(graph, SparseMatrix(pattern, self.weights(walked, ones)[order]))

    def weights(self, walked: Sequence[Walked], starts: Tensor) -> Tensor:
        """[starts + walks, heads]: the entries of the `starts` themselves, then each step's."""
        each, carried = [starts], starts
        tau = self.time_constants().to(starts.dtype)
        for step, weight in zip(walked, self.log_weight.to(starts.dtype).exp(), strict=True):
            carried = carried[step.parent] * weight[step.relation] * step.share[:, None]
            each.append(carried * (-step.age[:, None] / tau).exp())
        # Under softmax an entry's gradient is up to its reciprocal, which must not overflow.
        entries = torch.cat(each)
        return entries.where(entries > torch.finfo(entries.dtype).tiny ** 0.75, 0)

    def _walk(self, graph: Graph) -> tuple[Pattern, Tensor, tuple[Walked, ...]]:
        if graph.edge_time is None:
            raise ValueError("TemporalWalk needs times: pass a gkat.Graph(..., edge_time=...)")
        size, time = graph.num_nodes, graph.edge_time.cpu().numpy()
        source, target = graph.edge_index.cpu().numpy()
        kind = np.zeros_like(source) if graph.edge_type is None else graph.edge_type.cpu().numpy()
        if kind.max(initial=0) >= self.relations:
            raise ValueError(f"edge_type holds {kind.max()}, but relations is {self.relations}")
        widest = np.minimum(np.bincount(target * self.relations + kind), self.recent).sum()
        if (widest / max(size, 1)) ** self.steps > _MOST_WALKS_EACH:
            raise InputError(
                f"That is over {_MOST_WALKS_EACH:,} walks from a node. Lower steps or recent."
            )
        now = np.full(size, np.nextafter(time.max(), np.inf) if len(time) else 0.0)
        now = now if graph.node_time is None else graph.node_time.cpu().numpy()
        order, routes = time.argsort(kind="stable"), []
        for relation in range(self.relations):
            lists = EventLists.of(np.where(kind == relation, target, -1), time, order, size)
            routes.append(_Edges(lists, [(0, source[lists.event])]))
        nodes, fanouts = np.arange(size), [self.recent] * self.steps
        steps = temporal_walks(routes, 0 * nodes, nodes, now, fanouts, self.recent)

        events = np.concatenate([route.lists.event for route in routes])
        firsts = np.cumsum([0, *(len(route.lists.event) for route in routes)])
        edges = [events[firsts[step.route] + step.entry] for step in steps]
        rows = np.concatenate([nodes, *(step.start for step in steps)])
        columns = np.concatenate([nodes, *(source[own] for own in edges)])
        weight = graph.weights().detach().cpu().numpy().astype(np.float64)
        walked = (Walked.of(s, weight[e], graph.dtype) for s, e in zip(steps, edges, strict=True))
        pattern = Pattern.of(torch.from_numpy(rows), torch.from_numpy(columns), (size, size))
        return *pattern, tuple(walked)
