"""From a layer's kernel and its edges to the mask."""

from typing import Any

import torch
from torch import Tensor

from gkat.graph import Graph
from gkat.kernels import Grid
from gkat.kernels.edge_list import EdgeList
from gkat.kernels.traced import is_traceable, traced_mask
from gkat.masks import Mask
from gkat.ops.onnx import is_for_onnx

_TRACEABLE = (
    "With edge_index as an input, only the kernels RandomWalk, LearnedWalk and Adjacency can be "
    "traced, and without attention weights or explainers. Pass a prepared mask, kernel(graph)."
)


class Masking:
    """It keeps the last call's graph, so that equal edges are not walked again. Copies do not."""

    def __init__(self) -> None:
        self._last: Graph | None = None

    def __reduce__(self) -> tuple:
        return Masking, ()

    def of_prepared(self, kernel: Any, given: Graph | Mask) -> Mask:
        mask = kernel(given) if isinstance(given, Graph) else given
        if not isinstance(mask, Mask):
            raise TypeError(f"kernel must return a mask of gkat.masks, not {type(mask).__name__}")
        return mask

    def of_edges(self, kernel: Any, edges: EdgeList, may_trace: bool) -> Mask:
        if edges.sources is not None and isinstance(kernel, Grid):
            raise ValueError("Grid needs one set of nodes, so x cannot be a pair")
        if is_for_onnx():
            raise NotImplementedError(
                "ONNX cannot walk on a graph. Prepare mask = layer.kernel(gkat.Graph(edge_index, "
                "num_nodes)) before the export, and pass it in place of edge_index."
            )
        if may_trace and torch.compiler.is_compiling() and is_traceable(kernel):
            return traced_mask(kernel, edges)
        return self.of_prepared(kernel, self._graph(edges))

    @torch.compiler.disable(reason=_TRACEABLE)
    def _graph(self, edges: EdgeList) -> Graph:
        if torch.compiler.is_compiling():  # `torch.export` steps in regardless
            raise NotImplementedError(_TRACEABLE)
        if isinstance(edges.weight, Tensor) and edges.weight.requires_grad:
            return edges.graph()
        graph = self._last = edges.graph(self._last)
        return graph
