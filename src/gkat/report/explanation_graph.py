"""The graph in the picture of an explanation, laid out in inches and drawn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.textpath import text_to_path
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gkat.explain.explanation import Explanation
from gkat.report.lettering import drawable
from gkat.words import counted

DISC, DOT = 0.25, 0.08
"""The radius of a listed node, and of any other."""
MOST_NODES = 150
_SPACE, _RING_SPACE, _MARGIN = 0.1, 0.76, 0.35
_NEAR = 5  # Farther nodes share one ring.
_FITS = {"o": 1.0, "s": 0.86, "H": 1.06, "D": 0.8, "p": 1.1, "8": 1.04}
"""A marker for each node type, with its size beside a disc's."""
_SHAPES = list(_FITS)
_CENTRE = "#5b2a86"
_PATH, _OTHER, _RING = "0.3", "0.78", "#6f8fa6"


@dataclass(frozen=True, eq=False)
class Layout:
    nodes: np.ndarray
    points: np.ndarray
    rings: list[tuple[float, str]] = field(default_factory=list)
    """The radius and the name of each."""
    parents: dict[int, int] = field(default_factory=dict)
    """For each node, the next on its way to the centre."""
    steps: frozenset[tuple[int, int]] = frozenset()
    """The edges of the paths between a pair."""
    margin: float = _MARGIN

    @property
    def corners(self) -> np.ndarray:
        """[2, 2] the lower and upper corner of the drawing."""
        reach = max((radius for radius, _ in self.rings), default=0.0)
        points = np.vstack([self.points, [[-reach, -reach], [reach, reach]]])
        return np.stack([points.min(axis=0) - self.margin, points.max(axis=0) + self.margin])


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
        needed = (DISC + _SPACE / 2) / np.sin(tightest / 2)
        radius[hop] = max(max(radius.values()) + _RING_SPACE, needed, 1.1)
        rings.append((radius[hop], _ring_name(hop)))
    nodes = np.array(list(angles))
    angle, length = np.array(list(angles.values())), np.array([radius[level[n]] for n in angles])
    return Layout(nodes, (length * [np.sin(angle), np.cos(angle)]).T, rings, parents)


def between(ends: list[int], paths: list[list[int]]) -> Layout:
    """The source on the left, the target on the right, and each node as far along as it is on the
    shortest path through it."""
    along = {node: float(place) for place, node in enumerate(ends)}
    for path in sorted(paths, key=len):
        for place, node in enumerate(path):
            along.setdefault(node, place / (len(path) - 1))
    x, room = np.array(list(along.values())), 2 * DISC + _SPACE
    # Each has a height of its own, and a path's nodes stand together, so few edges cross a node.
    others = len(x) - len(ends)
    y = np.pad(room * (others // 2 - 0.5 - np.arange(others)), (len(ends), 0))
    width = max(3.6, 1.1 * max(map(len, paths), default=0))
    steps = frozenset(step for path in paths for step in pairwise(path))
    points = np.column_stack([width * x, y])
    return Layout(np.array(list(along)), points, steps=steps, margin=2 * _MARGIN)


def beside(ends: list[int], links: csr_array, listed: list[int]) -> Layout:
    """The source's neighbours next to it, the target's next to that, and shared ones between."""
    linked = (links + links.T)[ends][:, listed].toarray() > 0
    columns, points = linked[1] * 1 - linked[0], np.zeros((len(listed), 2))
    for column in np.unique(columns):
        count = int((own := columns == column).sum())
        points[own, 0] = 1.1 * column
        points[own, 1] = (2 * DISC + _SPACE) * (
            (count - 1) / 2 - np.arange(count) + (column == 0) / 2
        )
    steps = frozenset((end, node) for end in ends for node in listed)
    points = np.vstack([[[-2.7, 0], [2.7, 0]], points])
    return Layout(np.array([*ends, *listed]), points, steps=steps, margin=2 * _MARGIN)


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
    return f"{int(hop)}+ hops" if hop > _NEAR else counted(int(hop), "hop")


def _parted(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Push overlapping discs apart."""
    points = points + np.random.default_rng(0).normal(0, 1e-3, points.shape)
    wanted = radii[:, None] + radii + _SPACE
    np.fill_diagonal(wanted, 0)
    for _ in range(300):
        offsets = points[:, None] - points
        distance = np.linalg.norm(offsets, axis=2)
        overlap = (wanted - distance).clip(min=0)
        if overlap.max() < _SPACE / 4:
            break
        points += 0.4 * (offsets * (overlap / distance.clip(min=1e-9))[..., None]).sum(axis=1)
    return points


def text_size(texts: Iterable[str]) -> float:
    """The size in points at which each of these ASCII texts fits in a disc, 10 at the most."""
    font, room = FontProperties(size=10), 0.85 * 2 * DISC * 72
    widths = [text_to_path.get_text_width_height_descent(t, font, False)[0] for t in texts if t]
    return 10 * room / max([room, *widths])


def draw_graph(
    axes: Axes,
    found: Explanation,
    layout: Layout,
    marks: Mapping[int, str],
    colours: np.ndarray,
    labels: Mapping[int, str],
) -> list[Artist]:
    """`marks` is the text in each listed node, and `labels` a line below that. Returns the legend's
    entries."""
    types, names = found.types or (np.zeros(found.links.shape[0], int), [None])
    drawn = np.unique(types[layout.nodes]).tolist()
    for radius, name in layout.rings:
        axes.add_patch(Circle((0, 0), radius, fill=False, ec=_RING, lw=0.7, ls=(0, (2, 4))))
        box = {"fc": "white", "ec": "none", "pad": 1.5}
        axes.text(0, radius, name, ha="center", va="center", size=8.5, color="#3f637d", bbox=box)
    radii = np.array([DISC if node in marks else DOT for node in layout.nodes])
    size = text_size(marks.values())
    legend = _draw_edges(axes, found, layout, radii)
    for node, (x, y), radius, colour in zip(
        layout.nodes, layout.points, radii, colours, strict=True
    ):
        centre = found.hops is not None and found.hops[node] == 0
        rim: dict[str, Any] = {"mec": _CENTRE, "mew": 2.4} if centre else {"mec": "0.3", "mew": 0.7}
        marker = _SHAPES[drawn.index(types[node]) % len(_SHAPES)]
        axes.plot(x, y, marker=marker, ms=144 * radius * _FITS[marker], mfc=colour, zorder=3, **rim)
        style: Any = {"ha": "center", "va": "center_baseline", "zorder": 4}
        if text := marks.get(node):
            axes.text(x, y + 0.06 * (node in labels), text, size=size, **style)
        if label := labels.get(node):
            small = min(text_size([label]) * 0.9, 7) if label.isascii() else 6
            axes.text(x, y - 0.1, label, size=small, style="italic", **style)
    if (radii == DOT).any():
        name = "other node" if found.hops is None else "node on the way"
        legend.insert(0, _dot(name, 7, "0.3", 0.7))
    for marker, own in zip(_SHAPES, drawn if len(names) > 1 else (), strict=False):
        legend.append(_dot(drawable(names[own] or "no type", 20), 9, "0.3", 0.7, marker))
    if found.hops is not None:
        legend.insert(0, _dot("explained node", 11, _CENTRE, 2))
    (left, bottom), (right, top) = layout.corners
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return legend


def _draw_edges(axes: Axes, found: Explanation, layout: Layout, radii: np.ndarray) -> list[Artist]:
    source, target = found.links[layout.nodes][:, layout.nodes].nonzero()
    kept = source != target if found.directed else source < target
    source, target = source[kept], target[kept]
    edges = zip(layout.nodes[source], layout.nodes[target], strict=True)
    steps = layout.steps | set(layout.parents.items())
    on_path = np.array([(a, b) in steps or (b, a) in steps for a, b in edges], dtype=bool)
    styles = [(on_path, _PATH, 1.2, "path"), (~on_path, _OTHER, 0.7, "other edge")]
    if found.hops is None:
        styles = [(~on_path, "0.55", 0.8, "edge")]
    legend: list[Artist] = []
    for chosen, colour, width, name in styles:
        start, end = layout.points[source[chosen]], layout.points[target[chosen]]
        order = 0.9 if colour == _PATH else 0.5  # Below the rings' names.
        lines = list(np.stack([start, end], axis=1))
        axes.add_collection(LineCollection(lines, colors=colour, lw=width, zorder=order))
        if found.directed:
            heads = _arrowheads(start, end, radii[target[chosen]])
            axes.add_collection(PolyCollection(heads, fc=colour, ec="none", zorder=order))
        if lines:
            legend.append(Line2D([], [], color=colour, lw=width + 0.3, label=name))
    return legend


def _arrowheads(start: np.ndarray, end: np.ndarray, radii: np.ndarray) -> list[np.ndarray]:
    along = (end - start) / np.linalg.norm(end - start, axis=1, keepdims=True)
    tip, across = end - along * radii[:, None], along[:, ::-1] * [0.04, -0.04]
    return list(np.stack([tip, tip - 0.11 * along + across, tip - 0.11 * along - across], axis=1))


def _dot(name: str, size: float, rim: str, width: float, marker: str = "o") -> Line2D:
    return Line2D(
        [], [], ls="", marker=marker, ms=size, mfc="white", mec=rim, mew=width, label=name
    )
