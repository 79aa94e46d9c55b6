"""The geometry of the report's schema, timeline and decay. `templates/in_time.html` draws them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from gkat.data.dataset import Timeline
from gkat.data.summary import Summary
from gkat.data.temporal.summary import EXAMPLES
from gkat.report.charts import axis
from gkat.report.temporal import wording
from gkat.words import counted

BOX, HEAD, KEY = 184, 58, 17
_ACROSS, _DOWN, _DEEPEST = 76, 12, 3
LEFT, SPAN, LANE = 170, 768, 34
_EPOCH = datetime(1970, 1, 1)


@dataclass
class Box:
    name: str
    style: str
    size: str
    dating: str
    keys: list[tuple[str, str]]
    """Each column, and the table that it refers to."""
    x: float = 1
    y: float = 1

    @property
    def height(self) -> float:
        return HEAD + KEY * len(self.keys) + 5 * bool(self.keys)

    def level_of(self, key: int) -> float:
        return self.y + HEAD + KEY * (key + 0.5)


@dataclass
class Schema:
    boxes: list[Box]
    arrows: list[tuple[str, int]]
    """A path, and a hue that all the arrows to one table share."""
    width: float
    height: float


def schema(summary: Summary) -> Schema:
    """A table stands to the right of those that refer to it, at about their height."""
    boxes = {own.name: own for own in _boxes(summary)}
    links = [(own, i, to) for own in boxes.values() for i, (_, to) in enumerate(own.keys)]
    links = [link for link in links if link[2] in boxes]
    depth = dict.fromkeys(boxes, 0)
    for _ in range(_DEEPEST):  # Keys may form a cycle.
        for own, _, to in links:
            depth[to] = max(depth[to], min(depth[own.name] + (to != own.name), _DEEPEST))
    for column, deep in enumerate(sorted(set(depth.values()))):
        wanted, free = {}, 1.0
        for name in (name for name in boxes if depth[name] == deep):
            levels = [o.level_of(i) for o, i, to in links if to == name and depth[o.name] < deep]
            wanted[name] = float(np.mean(levels)) - HEAD / 2 if levels else 0
        for name in sorted(wanted, key=wanted.__getitem__):
            box = boxes[name]
            box.x, box.y = 1 + column * (BOX + _ACROSS), round(max(free, wanted[name]))
            free = box.y + box.height + _DOWN
    hues = {to: (220 + 137 * i) % 360 for i, to in enumerate(dict.fromkeys(o[2] for o in links))}
    arrows = [(_arrow(own, i, boxes[to]), hues[to]) for own, i, to in links]
    right = max(own.x for own in boxes.values()) + BOX + _ACROSS / 2
    return Schema([*boxes.values()], arrows, right, max(o.y + o.height for o in boxes.values()) + 1)


def _boxes(summary: Summary) -> Iterator[Box]:
    if not (asked := summary["examples"])["links"]:
        size, keys = counted(asked["rows"], "example"), [(asked["id"], asked["of"])]
        yield Box(EXAMPLES, "asked", size, f"time: {asked['time']}", keys)
    for own in summary["tables"][: wording.MOST_TABLES]:
        kind, keys = wording.KINDS[own["role"]], [(k["column"], k["table"]) for k in own["keys"]]
        dating = wording.dating(own)
        dating = dating if dating == wording.UNDATED else f"time: {dating}"
        yield Box(own["name"], kind, counted(own["rows"], kind[:-1]), dating, keys)


def _arrow(start: Box, key: int, end: Box) -> str:
    """To the left side of a table further right, and otherwise round to its right side."""
    x, y, level, side = start.x + BOX, start.level_of(key), end.y + HEAD / 2, 1
    if end.x <= start.x:
        side = -1
    tip, bend = end.x + BOX * (side < 0), _ACROSS / 2
    curve = f"M{x:g} {y:g}C{x + bend:g} {y:g} {tip - side * (bend + 6):g} {level:g} "
    return f"{curve}{tip - 6 * side:g} {level:g}"


@dataclass
class Lane:
    name: str
    style: str
    tip: str
    y: float
    bars: str = ""
    """A path."""
    strays: tuple[bool, bool] = False, False


@dataclass
class Lanes:
    lanes: list[Lane]
    bottom: float
    ticks: list[tuple[float, str]]
    parts: list[tuple[str, float, float, float]] = field(default_factory=list)
    """The name, the left end, the width and the top of each."""
    cuts: list[float] = field(default_factory=list)


def timeline(summary: Summary) -> Lanes:
    line, lanes = summary["timeline"], list[Lane]()
    named = [(own["name"], "", own) for own in line["tables"][: wording.MOST_TABLES]]
    for name, style, own in (
        *named,
        (f"({wording.row_noun(summary)}s)", "asked", line["examples"]),
    ):
        y, tip = LANE * (len(lanes) + 1), f"{counted(own['rows'], 'row')}, {wording.period(own)}"
        strays = bool(own["earlier"]), bool(own["later"])
        lanes.append(Lane(name, style, tip, y, _bars(own["counts"], y), strays))
    parts, top = [], lanes[-1].y + 8
    for own in line["parts"]:
        left, right = map(_across, own["places"])
        parts.append((own["name"], left, max(round(right - left, 1), 2), top))
        top += 16
    cuts = [_across(own["place"]) for own in line["cuts"]]
    return Lanes(lanes, top + 2, list(_ticks(line)), parts, cuts)


def _across(place: float) -> float:
    return round(LEFT + SPAN * place, 1)


def _bars(counts: Sequence[int], floor: float) -> str:
    step, most = SPAN / len(counts), max(*counts, 1)
    heights = ((i, max((LANE - 8) * own / most, 1.5)) for i, own in enumerate(counts) if own)
    return "".join(
        f"M{LEFT + i * step:g} {floor:g}v-{h:.1f}h{step - 1:g}V{floor:g}z" for i, h in heights
    )


def _ticks(line: dict[str, Any]) -> Iterator[tuple[float, str]]:
    start, end = line["start"], line["end"]
    if line["dated"]:
        ticks = _round_dates(start, end)
    else:
        numbers = axis("", [start, end])
        ticks = list(zip(numbers.values, numbers.labels, strict=True))
    for time, label in ticks:
        if start <= time <= end:
            yield _across((time - start) / (end - start)), label


def _round_dates(start: float, end: float) -> list[tuple[float, str]]:
    """Up to about six: years, months, days or times of day."""
    if end - start < 90:
        steps = (
            *np.array([1, 10, 60, 600, 1800, 3600, 10_800, 21_600, 43_200]) / 86_400,
            1,
            2,
            4,
            7,
        )
        step = next((own for own in steps if (end - start) / own <= 6), 14)
        times = step * np.arange(math.ceil(start / step), math.floor(end / step) + 1)
        return [(time, Timeline("", times, True).shown(time)) for time in times.tolist()]
    steps = 1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 2400, 6000
    months = next((own for own in steps if (end - start) / 30.4 / own <= 8), 12_000)
    first, last = ((_EPOCH + timedelta(time)).year for time in (start, end))
    each = (divmod(own, 12) for own in range(12 * first, 12 * last + 12) if not own % months)
    return [
        (
            (datetime(year, month + 1, 1) - _EPOCH).days,
            f"{year}" + f"-{month + 1:02}" * (months < 12),
        )
        for year, month in each
    ]
