"""A summary of the data in words: what `gkat inspect` prints, and the report repeats."""

from collections.abc import Iterator, Sequence
from typing import Any

from gkat.data.summary import Summary
from gkat.report.terminal import aligned, cut, printable
from gkat.words import counted

_COLUMNS, _TARGETS, _CLASSES, _NAME = 60, 30, 20, 40
_INDENT = " " * 8


def number(value: float) -> str:
    """Four digits, or the whole part if that is longer."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value + 0:.4g}"


def percent(value: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{100 * value:.1f}".removesuffix(".0") + "%"


def size(summary: Summary) -> str:
    graphs = f"{counted(summary['graphs'], 'graph')}, " if summary["graph_sizes"] else ""
    return f"{graphs}{counted(summary['nodes'], 'node')}, {counted(summary['edges'], 'edge')}"


def facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """Labels with their lines. None holds a user's text."""
    lost = summary["unreadable_rows"]
    yield "Read", size(summary) + (f"; {counted(lost, 'graph')} could not be read" if lost else "")
    directed = summary["directed_edges"]
    edges = [
        "undirected" if directed is None else counted(directed, "directed edge"),
        counted(summary["self_loops"], "self-loop"),
        counted(summary["repeated_pairs"], "repeated pair"),
    ]
    yield "Edges", ", ".join(edges)
    if summary["degrees"]:
        isolated = counted(summary["isolated_nodes"], "isolated node")
        yield "Degree", f"{_range(summary['degrees'])}; {isolated}"
        largest = counted(summary["largest_component"], "node")
        yield "Shape", f"{counted(summary['components'], 'component')}, the largest of {largest}"
    if summary["graph_sizes"]:
        yield "Graphs", _range(summary["graph_sizes"], " nodes")
    for matrix in summary["matrices"]:
        kind = matrix["kind"].removesuffix("s")
        each = "a node" if matrix["table"] == "node" else "an edge"
        line = f"{counted(matrix['width'], kind)} {each}, {percent(matrix['nonzero'])} not zero"
        missing = f", {counted(matrix['gaps'], 'missing value')}" if matrix["gaps"] else ""
        yield "Matrix", line + missing
    if inputs := summary["inputs"]:
        yield "Inputs", f"{counted(inputs['node'], 'value')} a node, {inputs['edge']:,} an edge"
    if split := summary["split"]:
        yield "Split", split_line(split)


def split_line(split: dict[str, int]) -> str:
    return ", ".join(f"{rows:,} {part}" for part, rows in split.items() if rows or part != "unused")


def _task(classes: int | None) -> str:
    return "regression" if classes is None else f"classification, {counted(classes, 'class')}"


def target_line(target: dict[str, Any]) -> str:
    if target["task"] == "links":
        return f"link prediction; {counted(target['labelled'], 'row')}"
    line = _task(target["classes"] and len(target["classes"]))
    line += f"; {counted(target['labelled'], 'label')}"
    line += f", {target['gaps']:,} missing" if target["gaps"] else ""
    if values := target["spread"]:
        line += f"; {_range(values)}, standard deviation {number(values['std'])}"
    return line


def some_classes(classes: Sequence[dict[str, Any]], most: int) -> list[dict[str, Any] | int]:
    """The largest first. Of too many, the count of the middle ones stands in their place."""
    ranked = sorted(classes, key=lambda own: -own["rows"])
    if len(ranked) <= most:
        return [*ranked]
    return [*ranked[: most - 4], len(ranked) - most + 1, *ranked[-3:]]


def some_columns(columns: Sequence[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """In their order. Of too many, plain inputs are the first to go, and those left out next."""
    rank = {"input": 3, "unused": 2, "left out": 1, "target": 1}
    kept = sorted(range(len(columns)), key=lambda i: rank.get(columns[i]["role"], 0))[:most]
    return [columns[i] for i in sorted(kept)]


def summary_lines(summary: Summary) -> Iterator[str]:
    for label, text in facts(summary):
        yield f"{label:<7} {text}"
    yield ""
    yield from column_lines(summary["columns"])
    yield from closing_lines(summary)


def closing_lines(summary: Summary) -> Iterator[str]:
    """The targets, the notes and the warnings."""
    for target in summary["targets"][:_TARGETS]:
        yield ""
        yield f"Target  {_name(target)}: {target_line(target)}"
        if target["classes"]:
            yield from _classes(target)
    yield from _rest(summary["targets"], _TARGETS, "target")
    if possible := summary["possible_targets"]:
        yield ""
        yield "Target  none is named. These columns could be one:"
        rows = [[_name(own), _task(own["classes"])] for own in possible[:_TARGETS]]
        yield from _table(rows, "<<")
        yield from _rest(possible, _TARGETS, "column")
    if summary["notes"] or summary["warnings"]:
        yield ""
    yield from (f"Note    {note}" for note in summary["notes"])
    yield from (f"Warning {warning}" for warning in summary["warnings"])


def column_lines(columns: list[dict[str, Any]], most: int = _COLUMNS) -> Iterator[str]:
    rows = [["name", "of", "role", "type", "missing", ""]]
    for own in some_columns(columns, most):
        missing = "" if own["gaps"] is None else f"{own['gaps']:,}"
        remark = own["reason"] or (f"as {counted(own['width'], 'value')}" if own["width"] else "")
        table = printable(cut(own["table"], _NAME))
        rows.append([_name(own), table, own["role"], own["type"] or "", missing, remark])
    head, *lines = _table(rows, "<<<<><")
    yield f"Columns {head.lstrip()}"
    yield from lines
    yield from _rest(columns, most, "column")


def _classes(target: dict[str, Any]) -> list[str]:
    parts = [part for part in ("train", "val", "test") if part in target["classes"][0]]
    rows = [["class", "rows", "share", *parts]]
    for own in some_classes(target["classes"], _CLASSES):
        if isinstance(own, int):
            rows.append([f"({own:,} more)", *[""] * (2 + len(parts))])
        else:
            share = percent(own["rows"] / max(target["labelled"], 1))
            rows.append([_name(own), f"{own['rows']:,}", share, *(f"{own[p]:,}" for p in parts)])
    return _table(rows, "<>>" + ">" * len(parts))


def _rest(entries: list[Any], shown: int, noun: str) -> Iterator[str]:
    if len(entries) > shown:
        yield f"{_INDENT}and {counted(len(entries) - shown, f'more {noun}')}: --json lists them all"


def _name(entry: dict[str, Any]) -> str:
    # Escaped before it is measured, so that the columns stay in line.
    return printable(cut(entry["name"], _NAME))


def _table(rows: list[list[str]], sides: str) -> list[str]:
    return [_INDENT + line for line in aligned(rows, sides)]


def _range(values: dict[str, float], unit: str = "") -> str:
    low, high, median, mean = (number(values[key]) for key in ("min", "max", "median", "mean"))
    if values["min"] == values["max"]:
        return f"always {low}{unit}"
    return f"{low} to {high}{unit}, median {median}, mean {mean}"
