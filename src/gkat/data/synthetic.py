"""The two synthetic tasks of the GKAT paper, built as its authors' code builds them.

Each function returns balanced, shuffled graphs with the target `label`, ready for `gkat.fit`.
"""

from collections.abc import Callable
from dataclasses import replace
from random import Random

import networkx as nx
import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges
from gkat.data.schema import Schema, TargetSpec
from gkat.errors import InputError
from gkat.graph import check_count

__all__ = ["MOTIFS", "induced_cycles", "motifs", "neighbour_degrees"]

_BASE_NODES = 100
_JOIN = 0.004
_CAVEMAN = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (6, 7), (7, 8), (6, 8)]
# Each shape, with the edge probability of its base graph.
_MOTIFS: dict[str, tuple[nx.Graph, float]] = {
    "caveman": (nx.Graph([*_CAVEMAN, (0, 3), (3, 6), (0, 6)]), 0.027),
    "cycle": (nx.cycle_graph(10), 0.018),
    "grid": (nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3)), 0.026666),
    "ladder": (nx.ladder_graph(5), 0.026),
    "circular-ladder": (nx.circular_ladder_graph(5), 0.03),
}
MOTIFS = tuple(_MOTIFS)


def induced_cycles(count: int = 2048, *, nodes: int = 50, seed: int = 0) -> Dataset:
    """Uniform random trees with one more edge: is its cycle the longest possible?

    In class 1 the edge joins the endpoints of a diameter. In class 0 it joins a uniformly drawn
    pair at least two hops, and less than the diameter, apart. The graphs have no features: the
    models take the degrees.
    """
    check_count("nodes", nodes, 4)

    def draw(positive: bool, random: Random) -> nx.Graph:
        while True:
            tree = nx.from_prufer_sequence([random.randrange(nodes) for _ in range(nodes - 2)])
            end = _farthest(tree, random.randrange(nodes))[0]
            other, diameter = _farthest(tree, end)
            pair = (end, other) if positive else random.sample(range(nodes), 2)
            if positive or 2 <= nx.shortest_path_length(tree, *pair) < diameter:
                tree.add_edge(*pair)
                return tree

    return _generate(draw, count, seed)


def motifs(name: str, count: int = 2048, *, seed: int = 0) -> Dataset:
    """Sparse random graphs with a small graph attached: is that the motif?

    In class 0 it is a random graph with the motif's numbers of nodes and edges. A node's features
    are its five largest neighbour degrees.

    Args:
        name: One of `MOTIFS`.
    """
    if name not in _MOTIFS:
        raise InputError(f"There is no motif {name!r}. Choose from {', '.join(MOTIFS)}.")
    shape, density = _MOTIFS[name]

    def draw(positive: bool, random: Random) -> nx.Graph:
        base = _without_isolates(nx.fast_gnp_random_graph(_BASE_NODES, density, random))
        added = shape if positive else nx.gnm_random_graph(len(shape), shape.size(), random)
        graph = nx.disjoint_union(base, _without_isolates(added))
        pairs = [(old, new) for old in range(len(base)) for new in range(len(base), len(graph))]
        while not (joins := [pair for pair in pairs if random.random() < _JOIN]):
            pass
        graph.add_edges_from(joins)
        return graph

    return neighbour_degrees(_generate(draw, count, seed))


def neighbour_degrees(data: Dataset) -> Dataset:
    """`data` with the motif tasks' features: five largest neighbour degrees, padded with zeros."""
    source, target = data.edge_index
    degree = np.bincount(target, minlength=data.num_nodes)
    order = np.lexsort((-degree[source], target))
    place = np.arange(len(order)) - (degree.cumsum() - degree)[target[order]]
    matrix, top = np.zeros((data.num_nodes, 5), np.float32), order[place < 5]
    matrix[target[top], place[place < 5]] = degree[source[top]]
    return replace(data, nodes=replace(data.nodes, matrix=matrix))


def _farthest(tree: nx.Graph, start: int) -> tuple[int, int]:
    return max(nx.single_source_shortest_path_length(tree, start).items(), key=lambda x: x[1])


def _without_isolates(graph: nx.Graph) -> nx.Graph:
    return nx.Graph(list(graph.edges))


def _generate(draw: Callable[[bool, Random], nx.Graph], count: int, seed: int) -> Dataset:
    random = Random(seed)
    labels = [number % 2 for number in range(check_count("count", count, 1))]
    random.shuffle(labels)
    edges, sizes, start = [], [], 0
    for label in labels:
        graph = draw(bool(label), random)
        # Shuffled, so that node order does not show what was added.
        names = start + np.array(random.sample(range(len(graph)), len(graph)))
        edges.append(names[np.array(graph.edges).T])
        sizes.append(len(graph))
        start += len(graph)
    pairs = np.concatenate(edges, axis=1)
    return Dataset.of(
        Schema(target=TargetSpec(kind="classification")),
        NodeTable(row_numbers(start)),
        Edges.distinct(np.hstack([pairs, pairs[::-1]])),
        GraphTable(row_numbers(count), np.repeat(np.arange(count), sizes)),
        targets=pl.DataFrame({"label": labels}),
    )
