"""The table that ends a run: the model beside its baselines."""

from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from gkat.data.origin import counted, shown
from gkat.training.metrics import Scores

_NAMED_LOSSES = 3


def score_lines(metrics: dict[str, Any]) -> list[str]:
    """Plain text for the contents of metrics.json. Targets' names are quoted and escaped."""
    baselines = {name.replace("_", " "): own for name, own in metrics["baselines"].items()}
    columns = {"model": metrics, **baselines}
    table: list[list[str]] = []
    for part in ("val", "test"):
        if metrics[part] is None:
            table.append([f"{part.title()}: no labelled rows"])
            continue
        table.append([f"{part.title()}, {counted(metrics[part]['rows'], 'row')}", *columns])
        for label, target, name in _rows(metrics[part]):
            cells = [_text(name, _pick(own[part], target, name)) for own in columns.values()]
            table.append([f"  {label}", *cells])
    return _aligned(table) + _verdict(metrics["val"], {n: b["val"] for n, b in baselines.items()})


def _rows(scores: Scores) -> Iterator[tuple[str, str | None, str]]:
    """Each row's label, its target (None for the mean over targets) and its score."""
    each = scores["targets"]
    rare = any(own.get("rare_class") is not None for own in each.values())
    # The targets' units differ, so a mean of their errors would say nothing.
    numbers = ["rmse", "mae", "r2"] if len(each) == 1 else ["r2"]
    for name in ["accuracy", "auc", *(["pr_auc"] if rare else []), *numbers]:
        if scores.get(name) is not None:
            yield name if len(each) == 1 else f"mean {name}", None, name
    if len(each) > 1:
        for target, own in each.items():
            extra = ["pr_auc"] if own.get("rare_class") is not None else []
            for name in dict.fromkeys([_deciding(own), *extra]):
                yield f"{shown(target)} {name}", target, name


def _deciding(own: Scores) -> str:
    """The one score by which a target is judged."""
    if "rmse" in own:
        return "rmse"
    if own["classes"] > 2 or own["auc"] is None:
        return "accuracy"
    return "auc" if own["rare_class"] is None else "pr_auc"


def _verdict(model: Scores | None, baselines: dict[str, Scores]) -> list[str]:
    if model is None:
        return []
    losses = []
    for target, own in model["targets"].items():
        name = _deciding(own)
        rivals = {b: v for b, s in baselines.items() if (v := _pick(s, target, name)) is not None}
        if own[name] is None or not rivals:
            continue
        sign = -1 if name == "rmse" else 1
        best = max(rivals, key=lambda rival: sign * rivals[rival])
        theirs, ours = _text(name, rivals[best]), _text(name, own[name])
        # A lead too small to show in the table is none.
        if sign * rivals[best] > sign * own[name] and theirs != ours:
            losses.append((target, best, f"{name} {theirs} against {ours}"))
    if not losses:
        return []
    if len(model["targets"]) == 1:
        _, best, figures = losses[0]
        return [f"On validation the {best} baseline beats the model: {figures}."]
    named = [f"{shown(target)} ({best})" for target, best, _ in losses[:_NAMED_LOSSES]]
    more = f" and {len(losses) - len(named):,} more" if len(losses) > len(named) else ""
    return [
        f"On validation a baseline beats the model on {len(losses):,} of "
        f"{len(model['targets']):,} targets: {', '.join(named)}{more}."
    ]


def _pick(scores: Scores, target: str | None, name: str) -> float | None:
    return (scores if target is None else scores["targets"][target])[name]


def _text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name not in ("rmse", "mae") and abs(value) < 1000:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:#.4g}"


def _aligned(table: list[list[str]]) -> list[str]:
    full = [row for row in table if len(row) > 1]
    widths = [max(map(cell_len, column)) for column in zip(*full, strict=True)]
    return [
        "  ".join([label + " " * (widths[0] - cell_len(label)), *map(str.rjust, cells, widths[1:])])
        if cells
        else label
        for label, *cells in table
    ]
