"""What `gkat inspect` prints."""

from collections.abc import Iterator
from typing import Any

from gkat.data.summary import Summary
from gkat.report import wording
from gkat.report.terminal import aligned, printable
from gkat.words import count

_COLUMNS, _TARGETS, _CLASSES, _NAME = 60, 30, 20, 40
_INDENT = " " * 8
_REST = "--json lists them all"


def summary_lines(summary: Summary) -> Iterator[str]:
    for label, text in wording.facts(summary):
        yield f"{label:<7} {text}"
    yield ""
    yield from _columns(summary["columns"])
    for target in summary["targets"][:_TARGETS]:
        yield ""
        yield f"Target  {_name(target)}: {wording.target_line(target)}"
        if target["classes"]:
            yield from _classes(target)
    yield from _rest(summary["targets"], _TARGETS, "target")
    if possible := summary["possible_targets"]:
        yield ""
        yield "Target  none is named. These columns could be one:"
        rows = [[_name(own), wording.task(own["classes"])] for own in possible[:_TARGETS]]
        yield from _table(rows, "<<")
        yield from _rest(possible, _TARGETS, "column")
    if summary["notes"] or summary["warnings"]:
        yield ""
    yield from (f"Note    {note}" for note in summary["notes"])
    yield from (f"Warning {warning}" for warning in summary["warnings"])


def _columns(columns: list[dict[str, Any]]) -> Iterator[str]:
    rows = [["name", "of", "role", "type", "missing", ""]]
    for own in wording.some_columns(columns, _COLUMNS):
        missing = "" if own["gaps"] is None else f"{own['gaps']:,}"
        about = own["table"], own["role"], own["type"] or "", missing, wording.remark(own)
        rows.append([_name(own), *about])
    head, *lines = _table(rows, "<<<<><")
    yield f"Columns {head.lstrip()}"
    yield from lines
    yield from _rest(columns, _COLUMNS, "column")


def _classes(target: dict[str, Any]) -> list[str]:
    parts = [part for part in ("train", "val", "test") if part in target["classes"][0]]
    rows = [["class", "rows", "share", *parts]]
    for own in wording.some_classes(target["classes"], _CLASSES):
        if isinstance(own, int):
            rows.append([f"({own:,} more)", *[""] * (2 + len(parts))])
        else:
            share = wording.percent(own["rows"] / max(target["labelled"], 1))
            rows.append([_name(own), f"{own['rows']:,}", share, *(f"{own[p]:,}" for p in parts)])
    return _table(rows, "<>>" + ">" * len(parts))


def _rest(entries: list[Any], shown: int, noun: str) -> Iterator[str]:
    if len(entries) > shown:
        yield f"{_INDENT}and {count(len(entries) - shown, f'more {noun}')}: {_REST}"


def _name(entry: dict[str, Any]) -> str:
    # Escaped before it is measured, so that the columns stay in line.
    return printable(wording.cut(entry["name"], _NAME))


def _table(rows: list[list[str]], sides: str) -> list[str]:
    return [_INDENT + line for line in aligned(rows, sides)]
