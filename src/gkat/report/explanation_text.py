"""An explanation as lines for the terminal, and as JSON."""

import math
from typing import Any

import polars as pl

from gkat.explain.explanation import Attended, Effects, Explanation
from gkat.report.terminal import aligned, printable

TOP, _BESIDE = 15, 5
VIRTUAL_NODE = "(virtual node)"
_MOST_DETAILS = 3
_FARTHEST = 5


def as_record(found: Explanation, top: int | None) -> dict[str, Any]:
    def rows(table: pl.DataFrame) -> list[dict[str, Any]]:
        return (table if top is None else table.head(top)).to_dicts()

    (effects, attended), nodes = (found.effects, found.attended), []
    measured = effects and {
        "target": effects.target,
        "unit": effects.unit,
        "value": effects.value,
        "method": " ".join(effects.meaning),
        "effects": rows(effects.table.drop("place")),
    }
    if attended is not None:
        nodes = rows(attended.table.drop("kind"))
        for node in nodes if attended.kind == "attention" else ():
            node["heads"] = {name: node.pop(name) for name in attended.details}
    return {
        "id": found.name,
        **({"smiles": found.smiles} if found.smiles else {}),
        **({"time": found.past.when} if found.past else {}),
        "prediction": found.prediction.row(0, named=True),
        **(measured or {}),
        "comparable": [] if found.comparable is None else rows(found.comparable.drop("place")),
        "kind": attended and attended.kind,
        "meaning": " ".join([*found.remarks, *(attended.meaning if attended else ())]),
        "nodes": nodes,
    }


def as_lines(found: Explanation, top: int | None) -> list[str]:
    """The lines hold the user's text as it is: print them with `say`."""
    lines = _labelled("Explain", [f"{found.subject} {found.title}", *found.remarks])
    lines += _labelled("Predict", predictions(found))
    if found.smiles:
        lines += _labelled("Atoms", [f"numbered from 0, as they are written in {found.smiles}"])
    if found.effects is not None:
        lines += [
            *_labelled("Effects", found.effects.meaning),
            *_effects(found.effects, top or TOP),
        ]
    if found.comparable is not None and len(alike := found.comparable.head(top or _BESIDE)):
        how = "the attention drew on" if alike["by"][0] == "attention" else "short walks visit"
        cells = [[id, label, f"{w:.4f}", str(hops)] for id, label, w, hops, *_ in alike.rows()]
        lines += _labelled("Alike", [f"The labelled nodes that {how} most."])
        lines += _indented([["node", "label", "weight", "hops"], *cells], "<<>>")
    if (attended := found.attended) is None:
        return lines
    lines += _labelled("Weights", attended.meaning)
    if attended.table.is_empty():
        why = "Short walks from the two meet at no other node." if found.ends else ""
        return [*lines, "", "  " + (why or "No node's inputs move this prediction."), ""]
    lines += _weights(attended, top or _BESIDE)
    return lines if found.hops is None else lines + _labelled("By hops", [_by_hops(attended.table)])


def effect_name(row: dict[str, Any]) -> str:
    return f"{row['type']} {row['id']}" if row["kind"] == "atom" else row["id"]


def effect_noun(row: dict[str, Any]) -> str:
    return (row["type"] if row["kind"] == "neighbour" else None) or row["kind"]


def signed(effects: pl.Series) -> list[str]:
    """With three digits of the largest."""
    digits = max(0, 2 - math.floor(math.log10(abs(effects[0]) or 1))) if len(effects) else 0
    return [f"{round(effect, digits) + 0:+,.{min(digits, 8)}f}" for effect in effects]


def _effects(effects: Effects, top: int) -> list[str]:
    if (table := effects.table.head(top)).is_empty():
        return ["", "  It has no column, neighbour or part to replace.", ""]
    rows = table.rows(named=True)
    columns = {
        "": list(map(effect_name, rows)),
        "effect": signed(table["effect"]),
        "without": [f"{value:.4g}" for value in table["without"]],
        "is": list(map(effect_noun, rows)),
    }
    for name in ("label", "replacement", "time", "about"):
        if name in table.columns and table[name].is_not_null().any():
            columns[name] = table[name].fill_null("").to_list()
    cells = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    if rest := len(effects.table) - len(table):
        cells.append([f"({rest:,} more)"])
    return _indented(cells, "<>><<<<<"[: len(columns)])


def _indented(cells: list[list[str]], sides: str) -> list[str]:
    rows = [[printable(text) for text in row] for row in cells]
    return ["", *(f"  {line}" for line in aligned(rows, sides, "   ")), ""]


def predictions(found: Explanation) -> list[str]:
    """A line for each target."""
    row, lines = found.prediction.row(0, named=True), []
    if "link_prob" in row and found.ends:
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


def _weights(found: Attended, top: int) -> list[str]:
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
    return _indented(cells, sides)


def _by_hops(table: pl.DataFrame) -> str:
    near = pl.col("hops").clip(upper_bound=_FARTHEST + 1)
    sums = table.drop_nulls("node").group_by(near).agg(pl.col("weight").sum())
    names = {None: "no path", _FARTHEST + 1: f"{_FARTHEST + 1} or more"}
    rows = sums.sort("hops", nulls_last=True).rows()
    return ",  ".join(f"{names.get(hops, hops)}: {weight:.3f}" for hops, weight in rows)


def _number(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def decimals(found: Attended) -> int:
    """Enough for three digits of the largest weight, however many nodes share the total."""
    largest = abs(found.table["weight"][0]) if len(found.table) else 0
    return max(3, 2 - math.floor(math.log10(largest or 1)))
