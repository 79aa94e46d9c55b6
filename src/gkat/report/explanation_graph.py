"""The graph in the picture of an explanation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.textpath import text_to_path

from gkat.explain.explanation import Explanation
from gkat.report.explanation_layout import DISC, DOT, Layout

_MARGIN = 0.35
_CENTRE = "#5b2a86"
_PATH, _OTHER, _RING = "0.3", "0.78", "#6f8fa6"


def extent(layout: Layout) -> np.ndarray:
    """[2, 2] the lower and upper corner of the drawing."""
    reach = max((radius for radius, _ in layout.rings), default=0.0)
    points = np.vstack([layout.points, [[-reach, -reach], [reach, reach]]])
    return np.stack([points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN])


def text_size(texts: Iterable[str]) -> float:
    """The size in points at which each of these ASCII texts fits in a disc, 10 at the most."""
    font, room = FontProperties(size=10), 0.85 * 2 * DISC * 72
    widths = [text_to_path.get_text_width_height_descent(t, font, False)[0] for t in texts if t]
    return 10 * room / max([room, *widths])


def draw_graph(
    axes: Axes, found: Explanation, layout: Layout, marks: Mapping[int, str], colours: np.ndarray
) -> list[Artist]:
    """`marks` is the text in each listed node. Returns the legend's entries."""
    for radius, name in layout.rings:
        axes.add_patch(Circle((0, 0), radius, fill=False, ec=_RING, lw=0.7, ls=(0, (2, 4))))
        box = {"fc": "white", "ec": "none", "pad": 1.5}
        axes.text(0, radius, name, ha="center", va="center", size=8.5, color="#3f637d", bbox=box)
    radii = np.array([DISC if node in marks else DOT for node in layout.nodes])
    size = text_size(marks.values())
    legend = _draw_edges(axes, found, layout, radii)
    for node, point, radius, colour in zip(
        layout.nodes, layout.points, radii, colours, strict=True
    ):
        centre = found.hops is not None and found.hops[node] == 0
        rim: dict[str, Any] = {"ec": _CENTRE, "lw": 2.4} if centre else {"ec": "0.3", "lw": 0.7}
        axes.add_patch(Circle(point, radius, fc=colour, zorder=3, **rim))
        if text := marks.get(node):
            axes.text(
                point[0], point[1], text, ha="center", va="center_baseline", size=size, zorder=4
            )
    if (radii == DOT).any():
        name = "other node" if found.hops is None else "node on the way"
        legend.insert(0, _dot(name, 7, "0.3", 0.7))
    if found.hops is not None:
        legend.insert(0, _dot("explained node", 11, _CENTRE, 2))
    (left, bottom), (right, top) = extent(layout)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return legend


def _draw_edges(axes: Axes, found: Explanation, layout: Layout, radii: np.ndarray) -> list[Artist]:
    source, target = found.links[layout.nodes][:, layout.nodes].nonzero()
    kept = source != target if found.directed else source < target
    source, target = source[kept], target[kept]
    edges = zip(layout.nodes[source], layout.nodes[target], strict=True)
    parent = layout.parents.get
    on_path = np.array([parent(a) == b or parent(b) == a for a, b in edges], dtype=bool)
    styles = [(on_path, _PATH, 1.2, "shortest path"), (~on_path, _OTHER, 0.7, "other edge")]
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


def _dot(name: str, size: float, rim: str, width: float) -> Line2D:
    return Line2D([], [], ls="", marker="o", ms=size, mfc="white", mec=rim, mew=width, label=name)
