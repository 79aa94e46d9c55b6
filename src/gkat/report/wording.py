"""A summary of the data in words, shared by `gkat inspect` and the report."""

from collections.abc import Iterator, Sequence
from typing import Any

from gkat.data.summary import Summary
from gkat.words import count


def number(value: float) -> str:
    """Four digits, or the whole part if that is longer."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value + 0:.4g}"


def percent(value: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{100 * value:.1f}".removesuffix(".0") + "%"


def cut(text: object, most: int) -> str:
    """The end stays, as it often tells long names apart."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 1 - most // 4]}…{text[-(most // 4) :]}"


def size(summary: Summary) -> str:
    graphs = f"{count(summary['graphs'], 'graph')}, " if summary["graph_sizes"] else ""
    return f"{graphs}{count(summary['nodes'], 'node')}, {count(summary['edges'], 'edge')}"


def facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """Labels with their lines. None holds a user's text."""
    lost = summary["unreadable_rows"]
    yield "Read", size(summary) + (f"; {count(lost, 'graph')} could not be read" if lost else "")
    directed = summary["directed_edges"]
    edges = [
        "undirected" if directed is None else count(directed, "directed edge"),
        count(summary["self_loops"], "self-loop"),
        count(summary["repeated_pairs"], "repeated pair"),
    ]
    yield "Edges", ", ".join(edges)
    if summary["degrees"]:
        isolated = count(summary["isolated_nodes"], "isolated node")
        yield "Degree", f"{_range(summary['degrees'])}; {isolated}"
        largest = count(summary["largest_component"], "node")
        yield "Shape", f"{count(summary['components'], 'component')}, the largest of {largest}"
    if summary["graph_sizes"]:
        yield "Graphs", _range(summary["graph_sizes"], " nodes")
    for matrix in summary["matrices"]:
        kind = matrix["kind"].removesuffix("s")
        each = "a node" if matrix["table"] == "node" else "an edge"
        parts = [
            f"{count(matrix['width'], kind)} {each}",
            f"{percent(matrix['nonzero'])} not zero",
            count(matrix["gaps"], "missing value") if matrix["gaps"] else "",
        ]
        yield "Matrix", ", ".join(filter(None, parts))
    if inputs := summary["inputs"]:
        yield "Inputs", f"{count(inputs['node'], 'value')} a node, {inputs['edge']:,} an edge"
    if split := summary["split"]:
        parts = [f"{rows:,} {part}" for part, rows in split.items() if rows or part != "unused"]
        yield "Split", ", ".join(parts)


def task(classes: int | None) -> str:
    return "regression" if classes is None else f"classification, {count(classes, 'class')}"


def target_line(target: dict[str, Any]) -> str:
    line = task(target["classes"] and len(target["classes"]))
    line += f"; {count(target['labelled'], 'label')}"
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


def remark(column: dict[str, Any]) -> str:
    """Why a column is left out, or what it becomes."""
    return column["reason"] or (f"as {count(column['width'], 'value')}" if column["width"] else "")


def _range(values: dict[str, float], unit: str = "") -> str:
    low, high, median, mean = (number(values[key]) for key in ("min", "max", "median", "mean"))
    if values["min"] == values["max"]:
        return f"always {low}{unit}"
    return f"{low} to {high}{unit}, median {median}, mean {mean}"
