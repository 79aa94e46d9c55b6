"""An explanation as lines for the terminal, and as JSON."""

import math
from typing import Any

import polars as pl

from gkat.explain.explanation import Explanation
from gkat.report.terminal import aligned, printable

TOP = 15
VIRTUAL_NODE = "(virtual node)"
_MOST_DETAILS = 3
_FARTHEST = 5


def as_record(found: Explanation, top: int | None) -> dict[str, Any]:
    table = (found.table if top is None else found.table.head(top)).drop("kind")
    nodes = table.to_dicts()
    if found.kind == "attention":
        for node in nodes:
            node["heads"] = {name: node.pop(name) for name in found.details}
    return {
        "id": found.name,
        **({"smiles": found.smiles} if found.smiles else {}),
        "prediction": found.prediction.row(0, named=True),
        "kind": found.kind,
        "meaning": " ".join(found.meaning),
        "nodes": nodes,
    }


def as_lines(found: Explanation, top: int | None) -> list[str]:
    """The lines hold the user's text as it is: print them with `say`."""
    lines = _labelled("Explain", [f"{found.subject} {found.name}"])
    lines += _labelled("Predict", predictions(found))
    lines += _labelled("Weights", found.meaning)
    if found.smiles:
        lines += _labelled("Atoms", [f"numbered from 0, as they are written in {found.smiles}"])
    if found.table.is_empty():
        why = "Short walks from the two meet at no other node." if found.ends else ""
        return [*lines, "", "  " + (why or "No node's inputs move this prediction."), ""]
    lines += ["", *_table(found, top or TOP), ""]
    return lines if found.hops is None else lines + _labelled("By hops", [_by_hops(found.table)])


def predictions(found: Explanation) -> list[str]:
    """A line for each target."""
    row, lines = found.prediction.row(0, named=True), []
    if f"{found.targets[0]}_pred" not in row:
        return [f"a link with probability {row['link_prob']:.3f}, if half of all pairs were links"]
    for target in found.targets:
        value, spread = row[f"{target}_pred"], row.get(f"{target}_std")
        text = _number(value)
        if (probability := row.get(f"{target}_prob_{value}")) is not None:
            text += f", with probability {probability:.3f}"
        lines.append(f"{target}: {text}" + ("" if spread is None else f" (std {spread:.2g})"))
    return lines


def _labelled(label: str, texts: list[str]) -> list[str]:
    return [f"{'' if i else label:<7} {text}" for i, text in enumerate(texts)]


def _table(found: Explanation, top: int) -> list[str]:
    names = found.table.columns[: found.table.columns.index("kind")]
    names += found.details[:_MOST_DETAILS] if found.kind == "smoothing" else []
    cells = [[found.kind if name == "weight" else name for name in names]]
    digits = max(4, decimals(found))
    for row in found.table.head(top).iter_rows(named=True):
        virtual = row[names[0]] is None
        texts = {name: _number(value) for name, value in row.items() if value is not None}
        texts["weight"] = f"{row['weight']:.{digits}f}"
        texts.setdefault(names[0], VIRTUAL_NODE)
        texts.setdefault("hops", "" if virtual else "no path")
        cells.append([texts.get(name, "") for name in names])
    if len(rest := found.table["weight"].slice(top)):
        texts = {names[0]: f"({len(rest):,} more)", "weight": f"{rest.sum():.{digits}f}"}
        cells.append([texts.get(name, "") for name in names])
    sides = "<" + "".join(">" if name in ("weight", "hops") else "<" for name in names[1:])
    rows = [[printable(text) for text in row] for row in cells]
    return [f"  {line}" for line in aligned(rows, sides, "   ")]


def _by_hops(table: pl.DataFrame) -> str:
    near = pl.col("hops").clip(upper_bound=_FARTHEST + 1)
    sums = table.drop_nulls("node").group_by(near).agg(pl.col("weight").sum())
    names = {None: "no path", _FARTHEST + 1: f"{_FARTHEST + 1} or more"}
    rows = sums.sort("hops", nulls_last=True).rows()
    return ",  ".join(f"{names.get(hops, hops)}: {weight:.3f}" for hops, weight in rows)


def _number(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def decimals(found: Explanation) -> int:
    """Enough for three digits of the largest weight, however many nodes share the total."""
    largest = abs(found.table["weight"][0]) if len(found.table) else 0
    return max(3, 2 - math.floor(math.log10(largest or 1)))
