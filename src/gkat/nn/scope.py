"""What one call to the layer attends over, and the attention itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from gkat.exact import check_listable
from gkat.features import Features
from gkat.functional import attention, attention_weights
from gkat.graph import check_index
from gkat.kernels.edge_mask import under_edge_mask
from gkat.masks import Mask, SparseMask
from gkat.nn.neighbours import edge_mean, edge_messages, incoming_shares
from gkat.ops.sparse import find


class Scope(NamedTuple):
    """The methods take the targets' `q`, the sources' `k` and `v`, and [E, H, D] edge terms.

    On a bipartite graph the mask is over the sources and then the targets. A target has no key
    and a value of zero, which is what it returns if it reaches no source.
    """

    mask: Mask
    sources: int | None = None
    keep: Tensor | None = None
    """An explainer's edge mask, for each edge of the mask's graph."""
    share: Tensor | None = None
    """[N, 1 or H] how much of each row of T that leaves. The output shrinks with it."""

    @staticmethod
    def of(mask: Mask, sources: int | None) -> "Scope":
        return Scope(mask if sources is None else mask.across(sources), sources)

    @torch.compiler.disable
    def explained(self, kernel: Any, mask: Mask, keep: Tensor) -> "Scope":
        """Under an explainer's [E] edge mask. `mask` is as the kernel gave it."""
        keep = keep if self.sources is None else keep.repeat(2)
        thinned = Scope.of(under_edge_mask(kernel, mask, keep), self.sources)
        ones = keep.new_ones(mask.shape[1], mask.heads or 1, 1)
        whole, kept = (own.mask.abs().matmul(ones)[..., 0] for own in (self, thinned))
        return thinned._replace(keep=keep, share=(kept + (whole == 0)) / (whole + (whole == 0)))

    @property
    def num_edges(self) -> int:
        """Of the caller's edges, which are the first of the graph's."""
        edges = self.mask.graph.edge_index.shape[1]
        return edges if self.sources is None else edges // 2

    @property
    def follows_edges(self) -> bool:
        return isinstance(self.mask, SparseMask) and self.mask.edges is not None

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, edges: Tensor | None, features: Features | None
    ) -> Tensor:
        """[targets, H, D]"""
        (q, edges, k, v), mask = self._padded(q, edges, k, v), self.mask
        inside = edges is None or self.follows_edges
        out = attention(q, k, v, mask, features, edge_features=edges if inside else None)
        if self.share is not None:
            out = out * self.share[..., None].to(out.dtype)
        if edges is not None and not inside:
            out = out + mask.select(edge_mean(v, edges, mask.graph, self.keep))
        return out if self.sources is None else out[self.sources :]

    def weights(
        self,
        q: Tensor,
        k: Tensor,
        edges: Tensor | None,
        features: Features | None,
        nodes: Tensor | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        """As `attention_weights`, for these targets."""
        if self.sources is None:
            return self._listed(q, k, edges, features, nodes)
        nodes = torch.as_tensor(nodes, dtype=None if len(nodes) else torch.int64)
        check_index("nodes", nodes, len(q))
        pairs, weights = self._listed(q, k, edges, features, nodes.long() + self.sources)
        real = pairs[0] < self.sources
        return self._renumbered(pairs[:, real]), weights[real]

    @torch.compiler.disable
    def all_weights(
        self, q: Tensor, k: Tensor, edges: Tensor | None, features: Features | None
    ) -> tuple[Tensor, Tensor]:
        """The caller's edges in their order, and then every other pair that has a weight."""
        mask, count = self.mask, self.num_edges
        nodes = torch.arange(self.sources or 0, mask.shape[0], device=q.device)
        rows = mask.rows(nodes)
        check_listable(rows, q.shape[1], "Ask attention_weights for a few nodes at a time.")
        pairs, weights = self._listed(q, k, edges, features, nodes)
        given, size = mask.graph.edge_index[:, :count], mask.shape[1]
        places, wanted = (ends[1] * size + ends[0] for ends in (pairs, given))
        if isinstance(rows, SparseMask) and (edge := rows.stored()[1]) is not None:
            # Repeated edges have entries of their own.
            slot = F.pad(edge, (0, len(places) - len(edge)), value=count).clamp(max=count)
            found = F.pad(wanted, (0, 1), value=-1)[slot] == places
            of_edge, repeats = torch.arange(count, device=q.device), wanted.new_ones(count)
        else:  # Repeated edges share their pair's weight evenly.
            distinct, of_edge, repeats = wanted.unique(return_inverse=True, return_counts=True)
            slot, found = find(distinct, places)
        own = weights.new_zeros(len(repeats), weights.shape[1])
        own = own.index_add(0, slot[found], weights[found]) / repeats[:, None]
        other = ~found & (weights != 0).any(1)
        if self.sources is not None:
            other &= pairs[0] < self.sources
        pairs = self._renumbered(torch.cat([given, pairs[:, other]], 1))
        return pairs, torch.cat([own[of_edge], weights[other]])

    def messages(self, v: Tensor, edges: Tensor | None, weights: Tensor) -> Tensor:
        """[E, H, D] what each edge adds to its target's output, given its [E, H] weights."""
        graph, count = self.mask.graph, self.num_edges
        source, weights = graph.edge_index[0, :count], weights[..., None].to(v.dtype)
        if edges is None:
            return weights * v[source]
        if self.follows_edges:
            return weights * (v[source] + edges)
        shares = incoming_shares(graph) * (1 if self.keep is None else self.keep)
        shares = shares[:count, None, None].to(v.dtype)
        return weights * v[source] + shares * edge_messages(v, edges, source)

    def _listed(
        self, q: Tensor, k: Tensor, edges: Tensor | None, features: Features | None, nodes: Any
    ) -> tuple[Tensor, Tensor]:
        q, edges, k = self._padded(q, edges if self.follows_edges else None, k)
        pairs, weights = attention_weights(q, k, self.mask, nodes, features, edge_features=edges)
        return pairs, weights if self.share is None else weights * self.share[pairs[1]]

    def _padded(self, q: Tensor, edges: Tensor | None, *of_sources: Tensor) -> tuple:
        """With a row for each node and each edge of the mask's graph."""
        if self.sources is None:
            return q, edges, *of_sources
        edges = None if edges is None else _with_zeros(edges, 0, edges.shape[0])
        padded = [_with_zeros(x, 0, q.shape[0]) for x in of_sources]
        return _with_zeros(q, self.sources, 0), edges, *padded

    def _renumbered(self, pairs: Tensor) -> Tensor:
        return pairs if self.sources is None else torch.stack([pairs[0], pairs[1] - self.sources])


def _with_zeros(x: Tensor, before: int, after: int) -> Tensor:
    return F.pad(x, (0, 0, 0, 0, before, after))
