"""A mask stored as a product of node vectors."""

from typing import Any

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Entries, Mask
from gkat.masks.intake import as_entries
from gkat.ops.products import spmm
from gkat.ops.sparse import Side, SparseMatrix, owners, ranges, safe_log


class FactoredMask(Mask):
    """`T(i, j) = ψ(i)·ψ(j)` within each graph. Attention costs as much as ψ has non-zero entries.

    Args:
        graph: Each graph of its batch gets its own copy of the R coordinates.
        vectors: ψ as non-negative [N, R] or [H, N, R]: a torch tensor, sparse or dense, or a scipy
            sparse matrix. Non-zero entries take gradients.
        key_vectors: The ψ(j) of the keys, where it differs from that of the queries.
    """

    def __init__(self, graph: Graph, vectors: Any, key_vectors: Any = None) -> None:
        factors = [vectors] if key_vectors is None else [vectors, key_vectors]
        self._names: Tensor | None = None  # of the stored coordinates, where some are left out
        if not isinstance(vectors, SparseMatrix):
            self._names, factors = _by_column(graph, factors)
        # Each factor is ψᵀ, [R, N]: the fused loops take one coordinate at a time.
        self._queries: SparseMatrix = factors[0]
        self._keys: SparseMatrix = factors[-1]
        counts = self._queries.weight.shape[1], self._keys.weight.shape[1]
        if min(counts) > 1 and counts[0] != counts[1]:
            raise ValueError(f"vectors has {counts[0]} heads, but key_vectors has {counts[1]}")
        dtype = torch.promote_types(self._queries.weight.dtype, self._keys.weight.dtype)
        super().__init__(graph, max(counts) if max(counts) > 1 else None, dtype)

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        left, right = (self._keys, self._queries) if transpose else (self._queries, self._keys)
        return spmm(left, spmm(right, x), transpose=True)

    def across(self, sources: int) -> "FactoredMask":
        queries, keys = self._queries, self._keys
        queries = queries.only(queries.pattern.col >= sources)[0]
        return FactoredMask(self.graph, queries, keys.only(keys.pattern.col < sources)[0])

    def factors(self) -> tuple[SparseMatrix, SparseMatrix]:
        """[R, rows] and [R, N], without the coordinates that none of this mask's rows has."""
        if self.nodes is None:
            return self._queries, self._keys
        row, column, weight = self._query_entries()
        used, column = column.unique(return_inverse=True)
        queries = SparseMatrix.of(column, row, weight, (len(used), len(self.nodes)))
        return queries, self._keys.rows(used)[0]

    def sides(self, dtype: torch.dtype) -> tuple[Side, Side]:
        """The factors as the fused loops read them."""
        queries, keys = self.factors()
        side = as_side(queries, dtype)
        return side, side if keys.weight is queries.weight else as_side(keys, dtype)

    def key_coordinates(self) -> tuple[Tensor, SparseMatrix]:
        """The coordinates that any key has, in order, and their [·, N] rows of ψᵀ."""
        used = self._keys.pattern.ptr.diff().nonzero()[:, 0]
        return used if self._names is None else self._names[used], self._keys.rows(used)[0]

    def query_coordinates(self) -> Entries:
        """The rows' ψ, by the same names."""
        entries = self._query_entries()
        return entries if self._names is None else entries._replace(col=self._names[entries.col])

    def count_entries(self) -> int:
        return int(self._keys.pattern.ptr.diff()[self._query_entries().col].sum())

    def entries(self) -> Entries:
        if self.count_entries() > super().count_entries():
            return super().entries()  # many coordinates join each pair
        row, column, weight = self._query_entries()
        ptr, kept = ranges(self._keys.pattern.ptr, column)
        own, size = owners(ptr, len(kept)), self.shape[1]
        terms = weight[own] * self._keys.weight[kept]
        places, entry = (row[own] * size + self._keys.pattern.col[kept]).unique(return_inverse=True)
        summed = terms.new_zeros(len(places), terms.shape[1]).index_add(0, entry, terms)
        return Entries(places // max(size, 1), places % max(size, 1), summed)

    def _query_entries(self) -> Entries:
        """The rows' ψ, as [rows, R]."""
        pattern, weight = self._queries
        ptr, kept = ranges(pattern.t_ptr, self.row_nodes())
        return Entries(owners(ptr, len(kept)), pattern.t_row[kept], weight[pattern.t_order[kept]])


def as_side(factor: SparseMatrix, dtype: torch.dtype) -> Side:
    weight = factor.weight.to(torch.promote_types(factor.weight.dtype, dtype))
    log = safe_log(weight) if weight.requires_grad else weight.log()
    return Side(factor.pattern.ptr, factor.pattern.col, log.to(dtype))


def _by_column(graph: Graph, given: list[Any]) -> tuple[Tensor, list[SparseMatrix]]:
    names = ("vectors", "key_vectors")
    read = [as_entries(name, x, graph, signed=False) for name, x in zip(names, given, strict=False)]
    width = read[0][1]
    if width != read[-1][1]:
        raise ValueError(f"vectors has {width} coordinates, but key_vectors has {read[-1][1]}")
    pairs = [graph.batch[entries.row] * width + entries.col for entries, _ in read]
    used, columns = torch.cat(pairs).unique(return_inverse=True)
    return used, [
        SparseMatrix.of(column, entries.row, entries.weight, (len(used), graph.num_nodes))
        for (entries, _), column in zip(read, columns.split([len(p) for p in pairs]), strict=True)
    ]
