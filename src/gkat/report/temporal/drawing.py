"""The schema and the timeline of tables in time, drawn in text for `gkat inspect`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gkat.data.summary import Summary
from gkat.data.temporal.summary import EXAMPLES
from gkat.report.temporal import wording
from gkat.report.terminal import aligned, cut, printable
from gkat.report.wording import closing_lines, column_lines
from gkat.words import counted

_CELLS, _NAME, _COLUMNS = 48, 32, 150
_LEVELS = "▁▂▃▄▅▆▇█"
_DRAWN, _PLAIN = f"{_LEVELS}├└─►│━…", ".:-=+*%#|`->|=~"


@dataclass(frozen=True)
class _Pen:
    encoding: str

    @property
    def plain(self) -> bool:
        return self._escaped(_DRAWN) != _DRAWN

    def drawn(self, strokes: str) -> str:
        return strokes.translate(str.maketrans(_DRAWN, _PLAIN)) if self.plain else strokes

    def name(self, text: str) -> str:
        """As it will be printed, so that it is measured right."""
        short = cut(text, _NAME)
        short = short if short == text else short.replace("…", self.drawn("…"))
        return self._escaped(printable(short))

    def _escaped(self, text: str) -> str:
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)


def summary_lines(summary: Summary, encoding: str | None) -> Iterator[str]:
    """In ASCII strokes if the terminal's `encoding` lacks the others."""
    pen = _Pen(encoding or "utf-8")
    yield from (f"{label:<7} {text}" for label, text in wording.facts(summary))
    yield from _section("Tables", _schema(summary, pen))
    yield from _section("Time", _timeline(summary, pen))
    yield ""
    columns = [
        own | {key: pen.name(own[key]) for key in ("name", "table")} for own in summary["columns"]
    ]
    yield from column_lines(columns, _COLUMNS)
    # Whether a pair is a link is no column of the user's.
    yield from closing_lines(summary | ({"targets": []} if summary["examples"]["links"] else {}))


def _section(label: str, lines: Sequence[str]) -> Iterator[str]:
    yield ""
    yield from (f"{'' if i else label:<7} {line}".rstrip() for i, line in enumerate(lines))


def _schema(summary: Summary, pen: _Pen) -> list[str]:
    rows, asked = [["name, and foreign keys", "rows", "of", "time", ""]], summary["examples"]
    for own in summary["tables"][: wording.MOST_TABLES]:
        facts = f"{own['rows']:,}", wording.KINDS[own["role"]], pen.name(wording.dating(own))
        rows.append([pen.name(own["name"]), *facts, ", ".join(wording.caveats(own))])
        rows += _arrows([(key["column"], key["table"]) for key in own["keys"]], pen)
    if rest := len(summary["tables"][wording.MOST_TABLES :]):
        rows.append([f"and {counted(rest, 'more table')}: --json lists them all"])
    if not asked["links"]:
        rows.append([EXAMPLES, f"{asked['rows']:,}", "examples", pen.name(asked["time"]), ""])
        rows += _arrows([(asked["id"], asked["of"])], pen)
    return aligned(rows, "<><<<")


def _arrows(keys: Sequence[tuple[str, str]], pen: _Pen) -> Iterator[list[str]]:
    for number, (column, table) in enumerate(keys, 1):
        branch = pen.drawn("└─" if number == len(keys) else "├─")
        yield [f" {branch} {pen.name(column)} {pen.drawn('─►')} {pen.name(table)}", *[""] * 4]


def _timeline(summary: Summary, pen: _Pen) -> list[str]:
    line, noun = summary["timeline"], wording.row_noun(summary)
    cuts = [min(round(own["place"] * _CELLS), _CELLS - 1) for own in line["cuts"]]

    def lane(name: str, cells: Sequence[str], before: str = " ", after: str = "") -> list[str]:
        strokes = "".join("│" * cuts.count(i) + cell for i, cell in enumerate(cells))
        return [name, before + pen.drawn(strokes) + after]

    def density(name: str, own: dict[str, Any]) -> list[str]:
        strays = "<" if own["earlier"] else " ", ">" if own["later"] else ""
        return lane(name, _bars(own["counts"]), *strays)

    rows = [density(pen.name(own["name"]), own) for own in line["tables"][: wording.MOST_TABLES]]
    rows.append(density(f"({noun}s)", line["examples"]))
    for place, part in enumerate(line["parts"]):
        rows.append(lane(f"  {part['name']}", _span(part["places"], cuts, place)))
    room = _CELLS + len(cuts) - len(line["first"]) - 1
    rows.append(["", f" {line['first']} {line['last']:>{max(room, 0)}}"])
    parts = [
        [own["name"], counted(own["rows"], noun), wording.period(own), wording.late(own)]
        for own in line["parts"]
    ]
    key = ["Each lane has its own scale."]
    if cuts:
        cut_at = " and ".join(f"{own['part']} at {own['time']}" for own in line["cuts"])
        key.append(f"{pen.drawn('│')} is where a part begins: {cut_at}.")
    table = ["", *aligned(parts, "<><<")] if parts else []
    return [*aligned(rows, "<<", " "), *table, "", *key, *wording.remarks(summary)]


def _bars(counts: Sequence[int]) -> list[str]:
    """Only a time without any row is blank."""
    cells = np.reshape(counts, (_CELLS, -1)).sum(axis=1)
    return [f" {_LEVELS}"[math.ceil(len(_LEVELS) * own / max(cells.max(), 1))] for own in cells]


def _span(places: Sequence[float], cuts: list[int], part: int) -> list[str]:
    """A part stays between its cuts, though those are rounded to cells."""
    low, high = (0, *cuts, _CELLS)[part : part + 2] if cuts else (0, _CELLS)
    first, last = (int(np.clip(own * _CELLS, low, max(high - 1, low))) for own in places)
    return ["━" if (low if part and cuts else first) <= i <= last else " " for i in range(_CELLS)]
