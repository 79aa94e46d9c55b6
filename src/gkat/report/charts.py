"""The geometry of the report's charts. `templates/parts.html` turns it into SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from gkat.report.analysis import ClassErrors, NumberErrors, Tradeoff
from gkat.report.wording import number, percent
from gkat.words import counted

# Narrow, so that the text is still legible on a phone.
WIDTH, HEIGHT = 360, 250
_TOP, _BOTTOM, _RIGHT, _DIGIT = 12, 42, 14, 6.5
_MOST_VERTICES, _MOST_MEMBERS = 300, 10


@dataclass
class Axis:
    title: str
    values: list[float]
    """Of the ticks. The first and the last are the axis's limits."""
    labels: list[str]
    log: bool = False
    start: float = 0
    end: float = 1

    def __call__(self, value: float) -> float:
        numbers = self.values[0], self.values[-1], value
        low, high, value = map(math.log, numbers) if self.log else numbers
        return round(self.start + (self.end - self.start) * (value - low) / (high - low), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return list(zip(map(self, self.values), self.labels, strict=True))


@dataclass
class Chart:
    description: str
    x: Axis
    y: Axis
    lines: list[tuple[str, str]] = field(default_factory=list)
    """A style and the vertices."""
    dots: list[tuple[float, float, float, str]] = field(default_factory=list)
    """The place, the radius and a tooltip."""
    cloud: list[tuple[float, float]] = field(default_factory=list)
    label: tuple[float, float, str, str] | None = None
    """The place, the anchor and the text."""
    size = WIDTH, HEIGHT

    def __post_init__(self) -> None:
        self.x.start = round(26 + _DIGIT * max(map(len, self.y.labels)))
        self.x.end = WIDTH - round(max(_RIGHT, _DIGIT * len(self.x.labels[-1]) / 2 + 2))
        self.y.start, self.y.end = HEIGHT - _BOTTOM, _TOP
        room = (self.x.end - self.x.start) / (len(self.x.labels) - 1)
        step = math.ceil(_DIGIT * (max(map(len, self.x.labels)) + 1) / room)
        self.x.labels = ["" if i % step else text for i, text in enumerate(self.x.labels)]

    def line(self, style: str, xs: Sequence[float], ys: Sequence[float]) -> None:
        vertices = (f"{self.x(x):g},{self.y(y):g}" for x, y in zip(xs, ys, strict=True))
        self.lines.append((style, " ".join(vertices)))


def axis(title: str, values: Sequence[float], whole: bool = False) -> Axis:
    """About five round ticks around the values, at whole numbers if `whole`."""
    low, high = min(values), max(values)
    if high - low <= 1e-9 * abs(high):  # The labels could not tell such ticks apart.
        low, high = low - abs(low) / 10, high + abs(high) / 10
    locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole)
    ticks = list(map(float, locator.tick_values(*locator.nonsingular(low, high))))
    step = ticks[1] - ticks[0]
    decimals, largest = max(0, -math.floor(math.log10(step) + 1e-9)), max(-ticks[0], ticks[-1])
    form = f",.{decimals}f" if 1e-4 < largest < 1e7 else ".12g"
    if largest >= 1e7:
        form = f".{math.ceil(math.log10(largest / step)) + 1}g"
    return Axis(title, ticks, [format(tick, form) for tick in ticks])


def learning_curve(members: Sequence[dict[str, Any]], key: str, title: str) -> Chart:
    """The first model stands out, and each one's kept epoch is a dot."""
    members = members[:_MOST_MEMBERS]
    values = [value for member in members for value in member["history"][key]]
    y = axis(title, values)
    if min(values) > 0 and max(values) > 100 * min(values):
        powers = axis(title, [math.log10(value) for value in values], whole=True)
        ticks = [10.0**power for power in powers.values]
        y = Axis(f"{title} (log scale)", ticks, [f"{tick:g}" for tick in ticks], log=True)
    epochs = axis("epoch", [0, max(member["epochs"] for member in members)], whole=True)
    chart = Chart(f"The {title} in each epoch", epochs, y)
    for index, member in reversed(list(enumerate(members))):
        history, kept = member["history"][key], member["best_epoch"]
        shown = np.linspace(1, len(history), min(len(history), _MOST_VERTICES)).round()
        numbers = sorted({*map(int, shown), kept})
        chart.line("other" if index else "main", numbers, [history[n - 1] for n in numbers])
        tip = f"epoch {kept:,}: {number(history[kept - 1])}"
        chart.dots.append((chart.x(kept), chart.y(history[kept - 1]), 2.5 if index else 4, tip))
    kept = members[0]["best_epoch"]
    chart.line("guide", [kept, kept], [y.values[0], y.values[-1]])
    place = chart.x(kept)
    side, anchor = (5, "start") if place < WIDTH / 2 else (-5, "end")
    chart.label = place + side, _TOP + 13, anchor, f"kept epoch {kept:,}"
    return chart


def calibration(errors: ClassErrors | NumberErrors) -> Chart:
    predicted = [own.predicted for own in errors.bins]
    observed = [own.observed for own in errors.bins]
    if isinstance(errors, NumberErrors):
        titles, reach, text = ("mean prediction", "mean true value"), predicted + observed, number
    else:
        seen = "share right" if errors.calibrated is None else "share in the class"
        titles, reach, text = ("predicted probability", seen), [0, 1], percent
    x, y = (axis(title, reach) for title in titles)
    chart = Chart("What happened against what was predicted", x, y)
    limits = chart.x.values[0], chart.x.values[-1]
    chart.line("guide", limits, limits)
    most = max(own.rows for own in errors.bins)
    for own in errors.bins:
        tip = f"{counted(own.rows, 'row')}: predicted {text(own.predicted)}, "
        tip += f"observed {text(own.observed)}"
        radius = 4 if isinstance(errors, NumberErrors) else max(3, 8 * (own.rows / most) ** 0.5)
        chart.dots.append((chart.x(own.predicted), chart.y(own.observed), round(radius, 1), tip))
    return chart


def precision_recall(curve: Tradeoff, decision: dict[str, Any] | None) -> Chart:
    """In steps, whose area is the average precision. A dot marks the threshold."""
    chart = Chart("Precision against recall", axis("recall", [0, 1]), axis("precision", [0, 1]))
    chart.line("guide", [0, 1], [curve.share] * 2)
    recalls, precisions = zip(*curve.points, strict=True)
    chart.line(
        "main", np.repeat([0, *recalls], 2)[1:-1].tolist(), np.repeat(precisions, 2).tolist()
    )
    if decision and decision["precision"] is not None:
        tip = f"threshold {decision['threshold']:.4g}"
        chart.dots.append((chart.x(decision["recall"]), chart.y(decision["precision"]), 5, tip))
    return chart


def residuals(errors: NumberErrors) -> Chart:
    predicted, missed = zip(*errors.points, strict=True)
    across, up = axis("prediction", predicted), axis("true − predicted", [0, *missed])
    chart = Chart("Residuals against predictions", across, up)
    chart.line("guide", [chart.x.values[0], chart.x.values[-1]], [0, 0])
    chart.cloud = [(chart.x(x), chart.y(y)) for x, y in errors.points]
    return chart
