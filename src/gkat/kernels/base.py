"""What every kernel shares."""

import math
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from gkat.graph import Graph
from gkat.masks import Mask
from gkat.ops.mirror import Mirror
from gkat.ops.pool import run
from gkat.ops.runtime import threads_for
from gkat.ops.seeds import resolve_seed


class Kernel(nn.Module):
    """The base class of kernels: a module whose `forward` turns a `Graph` into a mask."""

    sparse = False
    """Whether the mask is sparse, so that a layer's default is exact softmax over it."""

    def forward(self, graph: Graph) -> Mask:
        raise NotImplementedError(f"{type(self).__name__} must define forward(graph)")

    def settings(self) -> dict[str, Any]:
        hidden = ("training", "sparse")
        return {k: v for k, v in vars(self).items() if k[0] != "_" and k not in hidden}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings().items())


class SeededKernel(Kernel):
    """A kernel whose seed is part of its state dict."""

    seed: Tensor

    def __init__(self, seed: int | None) -> None:
        super().__init__()
        self._seed, self._mirror = resolve_seed(seed), Mirror()
        self.register_buffer("seed", torch.tensor(self._seed))

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        if not self.seed.is_meta:
            self.current_seed()  # a compiled call would go on with the old one

    def current_seed(self) -> int:
        if not torch.compiler.is_compiling():  # a compiled graph cannot read a tensor's value
            self._seed = self._mirror.read(self.seed)
        return self._seed


def check_graph(graph: Graph) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"a kernel takes a gkat.Graph(edge_index, num_nodes), not {type(graph).__name__}"
        )


def check_number(name: str, value: float, interval: str) -> float:
    """`value` as a float, if it lies in an interval written like "(0, 1]"."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number, (low, high) = float(value), map(float, interval[1:-1].split(","))
    on_an_open_end = (number, interval[0]) == (low, "(") or (number, interval[-1]) == (high, ")")
    if not (math.isfinite(number) and low <= number <= high) or on_an_open_end:
        raise ValueError(f"{name} must lie in {interval}, not be {value}")
    return number


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def widened(parameter: Tensor, graph: Graph) -> Tensor:
    return parameter.to(torch.promote_types(parameter.dtype, graph.dtype))


def symmetric_matrix(graph: Graph) -> csr_array:
    """`(A + Aᵀ) / 2`."""

    def build() -> csr_array:
        matrix = adjacency_matrix(graph)
        return csr_array((matrix + matrix.T) / 2).sorted_indices()

    return graph.prepared("symmetric matrix", build)


def adjacency_matrix(graph: Graph) -> csr_array:
    """A in float64, with repeated edges added up and edges of weight zero dropped."""

    def build() -> csr_array:
        source, target = graph.edge_index.cpu().numpy()
        if graph.edge_weight is None and graph.num_nodes < 1 << 31:
            return _counted(source, target, graph.num_nodes)
        weight = graph.weights().detach().cpu().numpy().astype(np.float64)
        matrix = csr_array((weight, (target, source)), (graph.num_nodes, graph.num_nodes))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    return graph.prepared("adjacency matrix", build)


def _counted(source: np.ndarray, target: np.ndarray, nodes: int) -> csr_array:
    """With no weights to carry along, sorting the pairs as numbers is faster than scipy."""
    pairs = target << 32
    pairs |= source
    threads = min(threads_for(16 * len(pairs)), 4)  # each more costs a pass of its own
    cuts = [len(pairs) * part // threads for part in range(1, threads)]
    for first, cut in pairwise([0, *cuts]):
        pairs[first:].partition(cut - first)
    run(np.ndarray.sort, [(part,) for part in np.split(pairs, cuts)], threads)
    ptr = pairs.searchsorted(np.arange(nodes + 1, dtype=np.int64) << 32)
    pairs &= (1 << 32) - 1
    matrix = csr_array((np.ones(len(pairs)), pairs, ptr), (nodes, nodes))
    matrix.sum_duplicates()
    return matrix
