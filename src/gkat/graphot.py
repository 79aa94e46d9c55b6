"""The graphot: a sketch of a graph's topology and features that answers queries by itself."""

import copy
from collections.abc import Sequence
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from gkat.features import Features, log_features
from gkat.masks import FactoredMask
from gkat.masks.base import Entries
from gkat.masks.intake import matrix_entries
from gkat.ops.products import spmm
from gkat.ops.sparse import SparseMatrix, row_maxima, safe_log


class Graphot:
    """The stack of `S_r = Σ_j ψ(j)_r φ(k_j) [v_j, 1]ᵀ`, one for each coordinate r of a mask.

    It keeps no key and no value. The summaries hold `R · H · M · (E + 1)` numbers, which with
    anchors does not grow with the graph; the mask is kept too, to look up a node's ψ. Gradients
    pass through it.

    Args:
        k, v: [N, H, D] keys and [N, H, E] values.
        mask: A factored mask: of `RandomWalk`, `LearnedWalk`, `Complete`, random features, or
            your own vectors.
        features: φ. A random map is copied, so that a later redraw does not spoil the graphot.

    Attributes:
        coordinates: [R] the coordinates that any key has; for a walk, the nodes visited.
        summaries: [R, H, M, E + 1], where `S_r = summaries[r] · exp(shift[r])`.
        shift: [R, H, M].
    """

    def __init__(self, k: Tensor, v: Tensor, mask: FactoredMask, features: Features) -> None:
        if not isinstance(mask, FactoredMask):
            raise TypeError(
                f"a graphot needs a factored mask, such as RandomWalk's, not {type(mask).__name__}"
            )
        if features is None:
            raise TypeError("a graphot needs features, such as Favor: softmax has no summary")
        for name, x in (("k", k), ("v", v)):
            mask.check_operand(name, x, mask.shape[1])
        if k.shape[1] != v.shape[1]:
            raise ValueError(f"k has {k.shape[1]} heads, but v has {v.shape[1]}")
        self._features = copy.deepcopy(features) if hasattr(features, "redraw") else features
        self._mask, self._width, self._dtype = mask, k.shape[2], v.dtype
        self.coordinates, psi = mask.key_coordinates()

        wide = torch.promote_types(v.dtype, torch.float32)
        u, log_psi = torch.nn.functional.pad(v.to(wide), (0, 1), value=1.0), safe_log(psi.weight)
        column, summaries, shifts = psi.pattern.row(), [], []
        for b in self._logs(k.to(wide))[1].unbind(2):
            logs = b[psi.pattern.col] + log_psi.to(wide)
            shifts.append(row_maxima(logs, column, len(self.coordinates)))
            summaries.append(spmm(psi._replace(weight=(logs - shifts[-1][column]).exp()), u))
        self.summaries, self.shift = torch.stack(summaries, 2), torch.stack(shifts, 2)

    def query(self, q: Tensor, at: Tensor | Sequence[int] | FactoredMask | Any = None) -> Tensor:
        """Attention for [Q, H, D] queries, as [Q, H, E]. One that reaches no key gets zeros.

        Args:
            at: Where the queries stand: [Q] nodes of the graph, or all of them by default. For new
                nodes, their ψ: the rows of a mask on the grown graph, `kernel(grown).rows(new)`,
                or [Q, C] vectors whose column c is coordinate c.
        """
        (row, coordinate, weight), rows = self._psi(at)
        shape = (rows, self.shift.shape[1], self._width)
        if not isinstance(q, Tensor) or q.shape != shape:
            raise ValueError(f"q must be a tensor of shape {list(shape)}, a row for each place")
        known = torch.isin(coordinate, self.coordinates)
        column = torch.searchsorted(self.coordinates, coordinate[known])
        psi = SparseMatrix.of(row[known], column, weight[known], (rows, len(self.coordinates)))

        row, a = psi.pattern.row(), self._logs(q.to(self.shift.dtype))[0]
        log_psi = safe_log(psi.weight).to(a.dtype)

        def logits(f: int) -> Tensor:
            return a[row, :, f] + log_psi + self.shift[psi.pattern.col, :, f]

        count = range(a.shape[2])
        top = torch.stack([row_maxima(logits(f), row, rows) for f in count]).amax(0)[row]
        sums = a.new_zeros(rows, shape[1], self.summaries.shape[3])
        for f in count:
            sums = sums + spmm(
                psi._replace(weight=(logits(f) - top).exp()), self.summaries[:, :, f]
            )
        return (sums[..., :-1] / sums[..., -1:].clamp(min=0.5)).to(self._dtype)

    def _logs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(x.device.type, enabled=False):
            return log_features(self._features, x, x)

    def _psi(self, at: Any) -> tuple[Entries, int]:
        if scipy.sparse.issparse(at) or (isinstance(at, Tensor) and at.dim() > 1):
            entries = matrix_entries("at", at, self.shift.dtype, self.shift.device, signed=False)
            return entries, at.shape[-2]
        if not isinstance(at, FactoredMask):
            at = self._mask if at is None else self._mask.rows(at)
        return at.query_coordinates(), at.shape[0]
