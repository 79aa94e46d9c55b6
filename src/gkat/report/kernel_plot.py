"""What each kernel lets one node attend to."""

import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from gkat import kernels as built_in
from gkat.errors import InputError
from gkat.graph import Graph, check_count
from gkat.kernels.base import check_graph
from gkat.masks import Mask

Kernel = Callable[[Graph], Mask]

MOST_NODES = 5000
_FAINTEST = 1e-3
_COLUMNS = 4


def plot_kernels(
    graph: Graph,
    node: int,
    kernels: Mapping[str, Kernel] | Sequence[Kernel] | None = None,
    *,
    positions: Any = None,
    path: str | PathLike[str] | None = None,
) -> Figure:
    """Draw row `node` of each kernel's T on the graph, side by side.

    A node's colour is its entry relative to the row's largest, averaged over the heads. Squares
    are negative entries, and hollow nodes are out of reach.

    Args:
        graph: Of a batch, only the graph that holds `node` is drawn.
        kernels: Kernels, or titles and kernels. By default, each built-in one that suits the graph.
        positions: [N, 2], or a dict as from networkx; a spring layout by default.
        path: Also save the picture here.
    """
    check_graph(graph)
    if check_count("node", node, 0) >= graph.num_nodes:
        raise ValueError(f"node {node} is out of range for {graph.num_nodes} nodes")
    shown = (graph.batch == graph.batch[node]).cpu().numpy()
    if shown.sum() > MOST_NODES:
        raise InputError(f"Over {MOST_NODES:,} nodes are too many to draw. Pass a subgraph.")
    edges = graph.edge_index.cpu().numpy().T
    edges = edges[shown[edges[:, 0]]]
    points = _points(positions, edges, shown)
    rows = _rows(graph, node, kernels)

    columns = min(_COLUMNS, len(rows))
    lines = math.ceil(len(rows) / columns)
    figure = Figure(figsize=(3.2 * columns + 1, 3.2 * lines), layout="constrained")
    for number, (title, row) in enumerate(rows, 1):
        axes = figure.add_subplot(lines, columns, number)
        axes.set_title(title, parse_math=False)
        axes.add_collection(LineCollection(list(points[edges]), colors="0.7", linewidths=0.8))
        dots = _draw(axes, points[shown], row[shown], points[node])
    label = "|T(i, j)| relative to the row's largest; squares are negative"
    figure.colorbar(dots, ax=figure.axes, shrink=min(1, 1.8 / lines), extend="min", label=label)
    if path is not None:
        figure.savefig(path, dpi=110)
    return figure


def _points(positions: Any, edges: np.ndarray, shown: np.ndarray) -> np.ndarray:
    if isinstance(positions, Mapping):
        positions = np.array([positions[node] for node in range(len(shown))])
    if positions is not None:
        points = torch.as_tensor(positions).detach().cpu().double().numpy()
        if points.shape != (len(shown), 2):
            raise ValueError(f"positions must have shape [{len(shown)}, 2], not {points.shape}")
        return points
    drawing = nx.empty_graph(np.flatnonzero(shown).tolist())
    drawing.add_edges_from(edges.tolist())
    points = np.zeros((len(shown), 2))
    points[shown] = list(nx.spring_layout(drawing, iterations=200, seed=0).values())
    return points


@torch.no_grad()
def _rows(graph: Graph, node: int, kernels: Any) -> list[tuple[str, np.ndarray]]:
    chosen = _defaults() if kernels is None else kernels
    if not isinstance(chosen, Mapping | Sequence) or not chosen:
        raise TypeError("kernels must be a list or a dict with at least one kernel")
    named = ((getattr(kernel, "__name__", type(kernel).__name__), kernel) for kernel in chosen)
    rows = []
    for title, kernel in chosen.items() if isinstance(chosen, Mapping) else named:
        try:
            row = kernel(graph).rows([node]).to_dense().reshape(-1, graph.num_nodes).cpu().double()
        except InputError:
            if kernels is None:  # a tree kernel on a graph with cycles, say
                continue
            raise
        row = row / row.abs().amax(1, keepdim=True).clamp(min=1e-300)
        rows.append((str(title), row.mean(0).cpu().numpy()))
    return rows


def _defaults() -> list[Kernel]:
    return [
        built_in.Adjacency(),
        built_in.Laplacian(),
        built_in.RandomWalk(walks=None, seed=0),
        built_in.LearnedWalk(walks=None, seed=0),
        built_in.MultiScale(seed=0, eval_draws=32).eval(),
        built_in.PStepWalk(seed=0),
        built_in.Diffusion(seed=0),
        built_in.RegularizedLaplacian(seed=0),
        built_in.ShortestPath(),
        built_in.Tree(),
        built_in.Complete(),
    ]


def _draw(axes: Axes, points: np.ndarray, row: np.ndarray, centre: np.ndarray) -> Any:
    def dots(at: np.ndarray, area: float, **style: Any) -> Any:
        size = area * min(90, 7000 / len(points))
        return axes.scatter(at[..., 0], at[..., 1], s=size, zorder=3, **style)

    scale = {"cmap": "YlGnBu", "norm": LogNorm(_FAINTEST, 1), "edgecolors": "0.4", "lw": 0.4}
    dots(points[row == 0], 0.25, c="white", edgecolors="0.7", lw=0.6)
    dots(points[row < 0], 1, c=-row[row < 0], marker="s", **scale)
    drawn = dots(points[row > 0], 1, c=row[row > 0], **scale)
    dots(centre, 3.2, c="none", edgecolors="crimson", lw=1.6)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return drawn
