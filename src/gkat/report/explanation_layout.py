"""Where the nodes of an explanation stand in its picture, in inches."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

DISC, DOT = 0.25, 0.08
"""The radius of a listed node, and of any other."""
MOST_NODES = 150
_GAP = 0.1
_RING = 0.76
_NEAR = 5  # Farther nodes share one ring.


@dataclass(frozen=True, eq=False)
class Layout:
    nodes: np.ndarray
    points: np.ndarray
    rings: list[tuple[float, str]] = field(default_factory=list)
    """The radius and the name of each."""
    parents: dict[int, int] = field(default_factory=dict)
    """For each node, the next on its way to the centre."""


def around(links: csr_array, hops: np.ndarray, weights: np.ndarray, listed: list[int]) -> Layout:
    """The explained node in the centre, and a ring for each distance.

    Each listed node hangs on a shortest path through the weightiest nodes.
    """
    both, centre, parents = csr_array(links + links.T), int(hops.argmin()), {}
    for node in listed:
        while _NEAR >= hops[node] > 0 and node not in parents:
            others = both.indices[both.indptr[node] : both.indptr[node + 1]]
            others = others[hops[others] == hops[node] - 1]
            parents[node] = node = int(others[np.abs(weights[others]).argmax()])
    far = [node for node in listed if hops[node] > _NEAR]
    angles = _angles(centre, parents, far)

    level = {n: hops[n] if np.isinf(hops[n]) else min(hops[n], _NEAR + 1) for n in angles}
    radius, rings = {0.0: 0.0}, []
    for hop in sorted(set(level.values()) - {0}):
        own = np.sort([angles[node] for node in angles if level[node] == hop])
        # The ring's name takes the angle 0.
        tightest = min(np.diff([*own, own[0] + 2 * np.pi]).min(), 2 * own[0], np.pi)
        tightest = min(tightest, 2 * (2 * np.pi - own[-1]))
        needed = (DISC + _GAP / 2) / np.sin(tightest / 2)
        radius[hop] = max(max(radius.values()) + _RING, needed, 1.1)
        rings.append((radius[hop], _ring_name(hop)))
    nodes = np.array(list(angles))
    angle, length = np.array(list(angles.values())), np.array([radius[level[n]] for n in angles])
    return Layout(nodes, (length * [np.sin(angle), np.cos(angle)]).T, rings, parents)


def whole(links: csr_array, listed: list[int]) -> Layout:
    """A graph; of a large one, the listed nodes and those nearest to them."""
    size = links.shape[0]
    nodes = np.arange(size)
    if size > MOST_NODES:
        near = dijkstra(links, directed=False, indices=listed, unweighted=True, min_only=True)
        nodes = np.argsort(near, kind="stable")[:MOST_NODES]
        nodes = np.sort(nodes[np.isfinite(near[nodes])])
    if len(nodes) == 1:
        return Layout(nodes, np.zeros((1, 2)))
    apart = dijkstra(links[nodes][:, nodes], directed=False, unweighted=True)
    longest = apart[np.isfinite(apart)].max()
    apart[np.isinf(apart)] = longest / 2 + 2
    lengths = {i: dict(enumerate(row)) for i, row in enumerate(apart)}
    spots = nx.kamada_kawai_layout(nx.empty_graph(len(nodes)), dist=lengths)
    points = np.array(list(spots.values()))
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # The long side lies flat.
    points *= np.clip(0.65 * len(nodes) ** 0.5, 1.0, 4.5) / np.abs(points).max()
    return Layout(nodes, _parted(points, np.where(np.isin(nodes, listed), DISC, DOT)))


def _angles(centre: int, parents: dict[int, int], far: list[int]) -> dict[int, float]:
    """Clockwise from the top. The tree's leaves stand evenly, and a node amid its own."""
    children: dict[int, list[int]] = {centre: []}
    for node, parent in [*parents.items(), *((node, centre) for node in far)]:
        children.setdefault(parent, []).append(node)
    leaves = sum(node not in children for node in [*parents, *far])
    slots, angles = iter(np.linspace(0, 2 * np.pi, leaves + 2)[1:]), {}

    def place(node: int) -> float:
        below = [place(child) for child in children.get(node, [])]
        angles[node] = (below[0] + below[-1]) / 2 if below else next(slots)
        return angles[node]

    place(centre)
    return angles


def _ring_name(hop: float) -> str:
    if np.isinf(hop):
        return "no path"
    if hop > _NEAR:
        return f"{int(hop)}+ hops"
    return "1 hop" if hop == 1 else f"{int(hop)} hops"


def _parted(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Push overlapping discs apart."""
    points = points + np.random.default_rng(0).normal(0, 1e-3, points.shape)
    wanted = radii[:, None] + radii + _GAP
    np.fill_diagonal(wanted, 0)
    for _ in range(300):
        offsets = points[:, None] - points
        distance = np.linalg.norm(offsets, axis=2)
        overlap = (wanted - distance).clip(min=0)
        if overlap.max() < _GAP / 4:
            break
        points += 0.4 * (offsets * (overlap / distance.clip(min=1e-9))[..., None]).sum(axis=1)
    return points
