"""A kernel's mask under an explainer's edge mask: each walk counts by the product of its edges'.

The walks stay those of the whole graph, so T is a polynomial in the edge mask.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from gkat.graph import Graph
from gkat.kernels.learned_walk import LearnedWalk
from gkat.kernels.random_walk import RandomWalk
from gkat.kernels.walking import sampling_of, step_visits
from gkat.masks import FactoredMask, Mask, SparseMask
from gkat.ops.sparse import SparseMatrix, find, owners, ranges
from gkat.ops.walks import Sampling

MOST_MOVES = 1 << 26  # that are tried for one step


def under_edge_mask(kernel: Any, mask: Mask, keep: Tensor) -> Mask:
    """`mask`, which `kernel` gave, where edge e passes on `keep[e]` of what crosses it."""
    if isinstance(mask, SparseMask) and mask.edges is not None:
        return mask.scaled(F.pad(keep, (0, 1), value=1.0)[mask.edges])
    if type(kernel) not in _WALKS:
        raise NotImplementedError(
            f"An explainer's edge mask cannot act on the kernel {type(kernel).__name__}. Use "
            "RandomWalk, LearnedWalk, Adjacency or Laplacian, explain with edge_mask_type=None, or "
            "set this layer's explain = False to leave it out."
        )
    return _WALKS[type(kernel)](kernel, mask, keep)


def _of_random_walk(kernel: RandomWalk, mask: Any, keep: Tensor) -> Mask:
    graph, (pattern, psi) = mask.graph, mask.factors()[0]
    seed = kernel.current_seed()
    sampling = sampling_of(kernel.steps, kernel.stop, kernel.walks, kernel.spread, seed)
    whole, kept = _kept_visits(graph, sampling, False, keep)
    worth = kernel.decay ** torch.arange(kernel.steps + 1).to(kept)
    total = (whole.weight.to(kept) * worth).sum(1).clamp(min=torch.finfo(kept.dtype).tiny)
    # With anchors, ψ has only some of the visits.
    places, order = (whole.pattern.row() * graph.num_nodes + whole.pattern.col).sort()
    own = order[find(places, pattern.row() * graph.num_nodes + pattern.col)[0]]
    share = ((kept * worth).sum(1) / total)[own, None]
    return FactoredMask(graph, SparseMatrix(pattern, psi * share))


def _of_learned_walk(kernel: LearnedWalk, mask: Mask, keep: Tensor) -> Mask:
    whole, kept = _kept_visits(mask.graph, kernel.sampling(), kernel.sides == "query", keep)
    return kernel.mask_of(mask.graph, whole.pattern, kept)


_WALKS: dict[type, Callable[[Any, Mask, Tensor], Mask]] = {
    RandomWalk: _of_random_walk,
    LearnedWalk: _of_learned_walk,
}


class _Links(NamedTuple):
    """The entries of P, in which repeated edges are one."""

    places: Tensor  # sorted, each `row · N + column`
    probability: Tensor
    of_edge: Tensor  # [E]
    edge_share: Tensor  # [E], of its link's weight

    @staticmethod
    def of(graph: Graph) -> "_Links":
        (source, target), weight, size = graph.edge_index, graph.weights(), graph.num_nodes
        places, link = (target * size + source).unique(return_inverse=True)
        summed = _sums(weight, link, len(places))
        degree = _sums(weight, target, size)[places // max(size, 1)]
        return _Links(places, _over(summed, degree), link, _over(weight, summed[link]))


class _Moves(NamedTuple):
    """The ways in which the visits of one step follow from those of the step before."""

    before: Tensor
    after: Tensor
    link: Tensor
    share: Tensor  # of the visit after


def _kept_visits(
    graph: Graph, sampling: Sampling, by_start: bool, keep: Tensor
) -> tuple[SparseMatrix, Tensor]:
    """The visits at each step, and what the edge mask leaves of their [Z, steps + 1] values.

    The sampler keeps no paths. A visit is put down to those of the step before that have an edge
    to it, in proportion to how likely each move is. For exact walks that is `(P ∘ keep)^t`.
    """
    visits = step_visits(graph, sampling, by_start)
    links = graph.prepared("links", lambda: _Links.of(graph))

    def build() -> tuple[_Moves, ...]:
        ends = visits.pattern.row(), visits.pattern.col
        start, node = ends if by_start else ends[::-1]
        steps = pairwise(visits.weight.T)
        return tuple(_moves(links, start, node, *pair, graph.num_nodes) for pair in steps)

    passing = _sums(keep * links.edge_share, links.of_edge, len(links.places))
    left = [passing.new_ones(len(visits.weight))]
    for moves in graph.prepared(("walk moves", *sampling, by_start), build):
        flow = left[-1][moves.before] * passing[moves.link] * moves.share
        left.append(_sums(flow, moves.after, len(visits.weight)))
    return visits, visits.weight * torch.stack(left, 1)


def _moves(
    links: _Links, start: Tensor, node: Tensor, mass: Tensor, next_mass: Tensor, size: int
) -> _Moves:
    before, after = mass.nonzero()[:, 0], next_mass.nonzero()[:, 0]
    reached, order = (start[after] * size + node[after]).sort()
    bounds = torch.arange(size + 1, device=start.device) * size
    by_start, by_node = (torch.searchsorted(x, bounds) for x in (reached, links.places))
    # Try each visit against its start's next visits, or along its node's links if those are fewer.
    costs = int(by_start.diff()[start[before]].sum()), int(by_node.diff()[node[before]].sum())
    if min(costs) > MOST_MOVES:
        raise ValueError(
            f"An edge mask on these walks needs {min(costs):,} moves in memory, over the limit of "
            f"{MOST_MOVES:,}. Explain on a subgraph around the node."
        )
    if costs[0] < costs[1]:
        ptr, place = ranges(by_start, start[before])
        before = before[owners(ptr, len(place))]
        link, found = find(links.places, node[before] * size + reached[place] % size)
    else:
        ptr, link = ranges(by_node, node[before])
        before = before[owners(ptr, len(link))]
        place, found = find(reached, start[before] * size + links.places[link] % size)
    before, after, link = before[found], after[order[place[found]]], link[found]
    flow = mass[before] * links.probability[link]
    return _Moves(before, after, link, _over(flow, _sums(flow, after, len(mass))[after]))


def _sums(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups).index_add(0, group, values)


def _over(part: Tensor, whole: Tensor) -> Tensor:
    return part / whole.masked_fill(whole == 0, 1)
