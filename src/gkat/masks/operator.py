"""A mask given as a function."""

from collections.abc import Callable

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.masks.base import Mask


class OperatorMask(Mask):
    """Any non-negative T with a fast product.

    Args:
        graph: T must not join different graphs of its batch.
        matmul: `x -> T x` for [N, C] x of the graph's dtype and any C, in torch operations.
            Whatever it uses takes gradients as usual.
    """

    widens = False

    def __init__(self, graph: Graph, matmul: Callable[[Tensor], Tensor]) -> None:
        super().__init__(graph, None, getattr(graph, "dtype", torch.float32))
        self._matmul = matmul
        if not torch.compiler.is_compiling():
            self._check()

    def _product(self, x: Tensor, transpose: bool) -> Tensor:
        flat = x.flatten(1).to(self.dtype)
        out = self._transposed(flat) if transpose else self._matmul(flat)
        return out.to(x.dtype).reshape(x.shape)

    def _transposed(self, x: Tensor) -> Tensor:
        """The gradient of a linear map is its transpose."""
        tracking = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.enable_grad():
            probe = torch.zeros(x.shape, dtype=x.dtype, device=x.device, requires_grad=True)
            return torch.autograd.grad(self._matmul(probe), probe, x, create_graph=tracking)[0]

    def to_dense(self) -> Tensor:
        if self.nodes is not None:
            return super().to_dense()
        return self._matmul(torch.eye(self.shape[1], dtype=self.dtype, device=self.graph.device))

    @torch.no_grad()
    def _check(self) -> None:
        # Two graphs differ in some bit of their numbers, so one of these columns parts them.
        batch = self.graph.batch
        bits = torch.arange(max(1, (self.graph.num_graphs - 1).bit_length()), device=batch.device)
        inside = (batch[:, None] >> bits) % 2 == 1
        inside = torch.cat([inside, ~inside], 1)
        out = self._matmul(inside.to(self.dtype))
        if not isinstance(out, Tensor) or out.shape != inside.shape:
            raise ValueError("matmul must map an [N, C] tensor to an [N, C] tensor")
        if not (out >= 0).all():
            raise ValueError("matmul's matrix has a negative or NaN entry; see SparseMask")
        if out[~inside].any():
            raise ValueError("matmul's matrix joins different graphs of the batch")
