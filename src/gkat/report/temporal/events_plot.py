"""An example's earlier events along time, in lanes, for the picture of an explanation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from gkat.data.temporal.durations import round_durations, spelt_duration
from gkat.explain.explanation import Past
from gkat.report.lettering import drawable
from gkat.report.shading import Shading

_WIDTH, _FOOT = 5.6, 0.5
_NAME, _STEM, _BAND, _BETWEEN = 0.2, 0.42, 0.15, 0.16
_MOST_LANES, _MOST_TICKS, _LETTER = 10, 1500, 0.13


def draw_events(
    figure: Figure, past: Past, shading: Shading, labels: Sequence[str], scale: ScalarMappable
) -> tuple[Axes, list[str]]:
    """The drawing, in inches, and the bars' labels with the letters that stand in it."""
    values = dict(zip(shading.places.tolist(), shading.values.tolist(), strict=True))
    letters = dict(zip(shading.places[: len(labels)].tolist(), ascii_uppercase, strict=False))
    lanes = _lanes(past, values, further=not shading.signed)
    ages = past.ages[np.concatenate([np.zeros(0, np.int64), *lanes.values()])]
    axes = figure.add_axes((0, 0, _WIDTH, 1))
    if not lanes:
        axes.text(0, 0.5, "No dated event of its own came earlier.", size=10, color="0.35")
        return axes, list(labels)
    ticks = round_durations(max(ages.min(), ages.max() * 1e-9), ages.max(), past.dated, most=6)
    ends = np.log([ticks[0], ticks[-1]])
    shown = set(np.concatenate(list(lanes.values())).tolist())
    tallest = max((abs(own) for place, own in values.items() if place in shown), default=0) or 1
    pen, y = _Pen(axes, scale, values, letters, tallest), 0.0
    groups = {own: past.groups[own] for own in letters if own in past.groups}

    def across(ages: Any) -> Any:
        return np.interp(np.log(ages), ends, [_WIDTH - 0.2, 0.2])

    for name, places in lanes.items():
        axes.text(0, y, drawable(name, 60), size=9, weight="bold", va="top")
        y = pen.events(y - _NAME, places, across(past.ages[places]))
        for group, members in list(groups.items()):
            if (
                len(dated := members[np.isfinite(past.ages[members])])
                and np.isin(dated, places).all()
            ):
                y = pen.group(y, group, across(past.ages[dated]))
                del groups[group]
        y -= _BETWEEN
    for age in ticks:
        axes.plot([across(age)] * 2, [0, y], color="0.92", lw=0.7, zorder=0)
        axes.text(
            across(age), y - 0.04, spelt_duration(age, past.dated), size=8.5, ha="center", va="top"
        )
    title = f"before {past.when}, on a logarithmic scale"
    axes.text(_WIDTH / 2, y - 0.24, title, size=9.5, ha="center", va="top")
    axes.set(xlim=(0, _WIDTH), ylim=(y - _FOOT, 0), position=(0, 0, _WIDTH, _FOOT - y))
    named = zip(labels, shading.places.tolist(), strict=False)
    return axes, [f"{text}  ({letters[p]})" if p in pen.drawn else text for text, p in named]


def _lanes(past: Past, values: dict[int, float], further: bool) -> dict[str, np.ndarray]:
    """Of too many, those whose events count most. An undated event has no place in time."""
    every = past.lanes | (past.further if further else {})
    dated = {name: own[np.isfinite(past.ages[own])] for name, own in every.items()}
    places, sizes = np.array(list(values)), np.abs(list(values.values()))
    weight = {name: sizes[np.isin(places, own)].sum() for name, own in dated.items() if len(own)}
    kept = sorted(weight, key=lambda name: -weight[name])[:_MOST_LANES]
    return {name: own for name, own in dated.items() if name in kept}


@dataclass
class _Pen:
    axes: Axes
    scale: ScalarMappable
    values: dict[int, float]
    letters: dict[int, str]
    tallest: float
    """The value of a whole stem. Beside a group's, no single event's would show."""
    drawn: set[int] = field(default_factory=set)

    def events(self, top: float, places: np.ndarray, xs: np.ndarray) -> float:
        """A tick for each, and a stem for each that has a value. Returns the lane's lower edge."""
        own = np.isin(places, list(self.values))
        values = np.array([self.values[place] for place in places[own].tolist()])
        heights = _STEM * values / self.tallest
        y = top - heights.max(initial=0) - _LETTER
        self.axes.plot([0, _WIDTH], [y, y], color="0.75", lw=0.7)
        self.axes.vlines(xs[:: len(xs) // _MOST_TICKS + 1], y - 0.04, y + 0.04, "0.45", lw=0.7)
        self.axes.vlines(xs[own], y, y + heights, "0.3", lw=0.7)
        colours: Any = self.scale.to_rgba(values) if own.any() else None
        self.axes.scatter(xs[own], y + heights, 26, colours, ec="0.3", lw=0.5, zorder=3)
        taken: list[float] = []
        for i in np.argsort(-np.abs(values), kind="stable"):
            place, x = int(places[own][i]), xs[own][i]
            # Where letters would overlap, the larger value keeps its own.
            if place in self.letters and all(abs(x - other) > _LETTER for other in taken):
                self._letter(place, x, y + heights[i] + np.copysign(0.12, heights[i]))
                taken.append(x)
        return y + heights.min(initial=0) - (_LETTER + 0.06 if (heights < 0).any() else 0.1)

    def group(self, top: float, place: int, xs: np.ndarray) -> float:
        y, colour = top - _BAND / 2, self.scale.to_rgba(np.array(self.values[place]))
        left, width = xs.min() - 0.04, np.ptp(xs) + 0.08
        self.axes.barh(y, width, 0.1, left, color=colour, ec="0.3", lw=0.5)
        self.axes.vlines(xs[:: len(xs) // _MOST_TICKS + 1], y - 0.025, y + 0.025, "0.3", lw=0.5)
        self._letter(place, left - 0.09, y)
        return top - _BAND

    def _letter(self, place: int, x: float, y: float) -> None:
        self.axes.text(x, y, self.letters[place], size=8.5, ha="center", va="center_baseline")
        self.drawn.add(place)
