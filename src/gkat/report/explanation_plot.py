"""The picture of an explanation: the graph or molecule, beside a bar for each listed node.

Everything is placed in inches, so the picture grows with what it holds and nothing overlaps.
"""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from string import ascii_uppercase
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.text import Text

from gkat.explain.explanation import VIRTUAL, Explanation
from gkat.report.explanation_graph import around, beside, between, draw_graph, text_size, whole
from gkat.report.explanation_text import TOP, predictions
from gkat.report.lettering import drawable, fonts_for
from gkat.report.shading import Shading
from gkat.report.temporal.events_plot import draw_events

_DPI, _MOLECULE_DPI = 140, 280
_SMALLEST_TEXT = 7  # Ids that would have to be smaller in their discs give way to letters.
_BAR, _BARS_WIDTH = 0.25, 2.7
_MOST_TARGETS = 3
# Light enough for black text and bonds, and distinct for colour-blind readers.
_POSITIVE = ["#ffffff", "#fee0b6", "#fdae61", "#ee6a3a"]
_NEGATIVE = ["#4f9bd0", "#92c5de", "#d8eaf4"]


def draw(found: Explanation, shading: Shading, top: int | None, form: str) -> bytes:
    """The picture, as the contents of a png, svg or pdf file."""
    content = BytesIO()
    # The user's own style may send text through LaTeX.
    with matplotlib.style.context(["default", {"text.parse_math": False, "svg.hashsalt": "gkat"}]):
        figure = _figure(found, shading, min(top or TOP, len(ascii_uppercase)))
        for text in figure.findobj(Text):
            text.set_fontfamily(fonts_for(text.get_text()))
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
        figure.savefig(
            content, format=form, dpi=_DPI, bbox_inches="tight", pad_inches=0.25, metadata=undated
        )
    return content.getvalue()


def _figure(found: Explanation, shading: Shading, top: int) -> Figure:
    # One unit of this figure is an inch. Saving crops the page to whatever was drawn.
    figure, values = Figure(figsize=(1, 1)), shading.values
    own = values if shading.signed else values[shading.places != VIRTUAL]
    scale = _scale(own, shading.signed, stretch=found.hops is None and not found.past)
    legend, labels = (
        list[Artist](),
        [drawable(name, 56 if found.past else 32) for name in shading.names[:top]],
    )
    if found.smiles:
        axes = _molecule(figure, found.smiles, shading, scale)
    elif found.past:
        axes, labels = draw_events(figure, found.past, shading, labels, scale)
    else:
        axes, legend, labels = _graph(figure, found, shading, labels, scale)
    axes.set_axis_off()

    width, height = axes.get_position().size
    tall = max(height, _BAR * len(labels) + 1.2)
    axes.set_position((0, (tall - height) / 2, width, height))
    bars = figure.add_axes((0, 0, 1, 1))
    _draw_bars(bars, shading, labels, scale)
    room = max((t.get_window_extent().width for t in bars.get_yticklabels()), default=0)
    left, high = width + 0.45 + room / figure.dpi, _BAR * max(len(labels), 1)
    bottom = (tall - high) / 2 + 0.25
    bars.set_position((left, bottom, _BARS_WIDTH, high))
    key = figure.add_axes((left, bottom - 0.27, _BARS_WIDTH, 0.11))
    figure.colorbar(scale, key, orientation="horizontal", label=drawable(shading.title, 48))
    key.tick_params(labelsize=8.5)
    key.locator_params(nbins=4)
    if legend:
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0, 0), "frameon": False}
        figure.legend(
            handles=legend, ncols=min(len(legend), 6), fontsize=9, columnspacing=1.2, **place
        )
    _write_headings(
        figure, found, shading.meaning, tall, left + _BARS_WIDTH, -0.15 - 0.3 * -(-len(legend) // 6)
    )
    return figure


def _scale(weights: np.ndarray, signed: bool, stretch: bool) -> ScalarMappable:
    most, signed = float(np.abs(weights).max(initial=0)) or 1.0, signed or bool((weights < 0).any())
    colours = _NEGATIVE + _POSITIVE if signed else _POSITIVE
    # A graph's nodes often have nearly even shares, so its shading starts just below the least.
    start = 0.9 * weights.min() / most if stretch and not signed else 0
    stops = [(0, colours[0]), *zip(np.linspace(start, 1, len(colours)), colours, strict=True)]
    shades = LinearSegmentedColormap.from_list("weight", stops)
    return ScalarMappable(Normalize(-most if signed else 0, most), shades)


def _molecule(figure: Figure, smiles: str, shading: Shading, scale: ScalarMappable) -> Axes:
    from gkat.report.molecule_plot import draw_molecule

    real = shading.places != VIRTUAL
    shades = scale.to_rgba(shading.values[real])[:, :3].tolist()
    colours = dict(zip(shading.places[real].tolist(), map(tuple, shades), strict=True))
    image = imread(BytesIO(draw_molecule(smiles, colours, _MOLECULE_DPI)))
    axes = figure.add_axes((0, 0, image.shape[1] / _MOLECULE_DPI, image.shape[0] / _MOLECULE_DPI))
    axes.imshow(image, aspect="auto", interpolation="none")
    return axes


def _graph(
    figure: Figure, found: Explanation, shading: Shading, labels: list[str], scale: ScalarMappable
) -> tuple[Axes, list[Artist], list[str]]:
    """The drawing, the entries of its legend, and the bars' labels with any letters."""
    places = shading.places
    real = shading.places != VIRTUAL
    weights = np.zeros(found.links.shape[0])
    weights[places[real]] = shading.values[real]
    marks = dict(zip(places.tolist(), labels, strict=False))
    marks.pop(VIRTUAL, None)
    others = {p: drawable(name, 28) for p, name in shading.others.items() if p not in marks}
    ends = {place: drawable(name, 28) for place, name in found.ends.items()}
    if not all(map(str.isascii, marks.values())) or text_size(marks.values()) < _SMALLEST_TEXT:
        marks, others = dict(zip(marks, ascii_uppercase, strict=False)), dict.fromkeys(others, "")
        named = zip(labels, places, strict=False)
        labels = [f"{label}  ({marks[p]})" if p in marks else label for label, p in named]
    marks |= {
        p: t if t.isascii() and text_size([t]) >= _SMALLEST_TEXT else "" for p, t in others.items()
    }
    if ends:
        paths = shading.paths[: len(marks)]
        layout = (
            between(list(ends), paths) if paths else beside(list(ends), found.links, list(marks))
        )
        marks |= dict.fromkeys(ends, "")
    elif found.hops is None:
        layout = whole(found.links, list(marks) or places[real][:1].tolist() or [0])
    else:
        layout = around(found.links, found.hops, weights, list(marks))
        marks.setdefault(int(found.hops.argmin()), "")
    below = {place: drawable(text, 10) for place, text in shading.labels.items() if place in marks}
    width, height = np.ptp(layout.corners, axis=0)
    axes = figure.add_axes((0, 0, width, height))
    legend = draw_graph(axes, found, layout, marks, scale.to_rgba(weights[layout.nodes]), below)
    for (x, y), name in zip(layout.points, ends.values(), strict=False):
        box = {"fc": "white", "ec": "none", "pad": 1}
        axes.text(x, y - 0.33, name, ha="center", va="top", size=9, weight="bold", bbox=box)
    if found.hops is None and len(layout.nodes) < len(weights):
        part = f"The {len(layout.nodes)} of {len(weights):,} nodes nearest to those listed"
        axes.set_title(part, size=9, color="0.35", loc="left", y=1, pad=-8)
    return axes, legend, labels


def _draw_bars(axes: Axes, shading: Shading, labels: Sequence[str], scale: ScalarMappable) -> None:
    weights, rows = shading.values[: len(labels)], range(len(labels))
    axes.barh(rows, weights, 0.72, color=scale.to_rgba(weights), ec="0.3", lw=0.5)
    axes.set_yticks(rows, labels, size=9, family=fonts_for("".join(labels)))
    # The key of colours is the bars' axis too. Only a virtual node's bar can run past its end.
    axes.set(xlim=1.005 * np.array(scale.get_clim()), xticks=[])
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.axvline(0, color="0.3", lw=0.8)
    style: Any = {"transform": axes.get_yaxis_transform(), "va": "center_baseline", "size": 9}
    right = 1.04
    for name, own in shading.columns.items():
        texts = [name, *(drawable(text, 19) for text in own[: len(labels)])]
        right += 0.04 + 0.029 * max(map(len, texts))
        for row, text in enumerate(texts, -1):
            axes.text(right, row, text, ha="right", color="0.4" if row < 0 else "0", **style)
    if len(labels) < len(shading.values):
        axes.text(0, -1, f"The top {len(labels)} of {len(shading.values):,}", color="0.4", **style)


def _write_headings(
    figure: Figure, found: Explanation, said: Sequence[str], top: float, width: float, foot: float
) -> None:
    lines = [drawable(line, 90) for line in predictions(found)]
    if len(lines) > _MOST_TARGETS + 1:
        lines[_MOST_TARGETS:] = [f"and {len(lines) - _MOST_TARGETS} more targets"]
    figure.text(0, top + 0.1, "\n".join(lines), size=11, va="bottom", linespacing=1.4)
    title = (
        f"{found.subject.title()} {drawable(found.title, 60 + len(found.title) - len(found.name))}"
    )
    figure.text(0, top + 0.2 + 0.215 * len(lines), title, size=15, va="bottom")
    meaning = drawable(" ".join([*found.remarks, *said]), 2000)
    if found.smiles:
        meaning += f" Atoms are numbered from 0, as written in {drawable(found.smiles, 80)}"
    wrapped = textwrap.fill(meaning, int(16 * width), break_on_hyphens=False)
    figure.text(0, foot, wrapped, size=9, color="0.35", va="top", linespacing=1.4)
