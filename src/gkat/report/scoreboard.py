"""The table that ends a run: the model beside its baselines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gkat.data.origin import shown
from gkat.report.terminal import aligned
from gkat.tasks.objective import Scores
from gkat.words import count

_NAMED_LOSSES = 3


@dataclass(frozen=True)
class Contest:
    target: str
    score: str
    ours: float
    baseline: str
    theirs: float
    lead: int
    """1 if the model is better, -1 if the baseline is, and 0 for a tie."""


def score_lines(metrics: dict[str, Any]) -> list[str]:
    """Plain text for the contents of metrics.json. Targets' names are quoted and escaped."""
    columns = {"model": metrics, **baselines_of(metrics)}
    table: list[list[str]] = []
    for part in ("val", "test"):
        if metrics[part] is None:
            table.append([f"{part.title()}: no labelled rows"])
            continue
        table.append([f"{part.title()}, {count(metrics[part]['rows'], 'row')}", *columns])
        for label, target, name in score_rows(metrics[part]):
            values = [pick(own[part], target, name) for own in columns.values()]
            table.append([f"  {label}", *(score_text(name, value) for value in values)])
    return aligned(table, "<" + ">" * len(columns)) + _verdict(metrics)


def baselines_of(metrics: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("_", " "): own for name, own in metrics["baselines"].items()}


def score_rows(scores: Scores) -> Iterator[tuple[str, str | None, str]]:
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


def contests(metrics: dict[str, Any], part: str) -> list[Contest]:
    """For each target that `part` can score, the model against the best baseline on those rows."""
    found = []
    for target, own in metrics[part]["targets"].items() if metrics[part] else ():
        name = _deciding(own)
        scores = {b: pick(s[part], target, name) for b, s in baselines_of(metrics).items()}
        rivals = {baseline: value for baseline, value in scores.items() if value is not None}
        if own[name] is None or not rivals:
            continue
        sign = -1 if name == "rmse" else 1
        best = max(rivals, key=lambda rival: sign * rivals[rival])
        # A lead too small to show in the table is none.
        even = score_text(name, rivals[best]) == score_text(name, own[name])
        lead = 0 if even else 1 if sign * own[name] > sign * rivals[best] else -1
        found.append(Contest(target, name, own[name], best, rivals[best], lead))
    return found


def _verdict(metrics: dict[str, Any]) -> list[str]:
    losses = [contest for contest in contests(metrics, "val") if contest.lead < 0]
    if not losses:
        return []
    targets = len(metrics["val"]["targets"])
    if targets == 1:
        lost = losses[0]
        theirs, ours = score_text(lost.score, lost.theirs), score_text(lost.score, lost.ours)
        return [
            f"On validation the {lost.baseline} baseline beats the model: "
            f"{lost.score} {theirs} against {ours}."
        ]
    named = [f"{shown(lost.target)} ({lost.baseline})" for lost in losses[:_NAMED_LOSSES]]
    more = f" and {len(losses) - len(named):,} more" if len(losses) > len(named) else ""
    return [
        f"On validation a baseline beats the model on {len(losses):,} of "
        f"{targets:,} targets: {', '.join(named)}{more}."
    ]


def pick(scores: Scores, target: str | None, name: str) -> float | None:
    return (scores if target is None else scores["targets"][target])[name]


def score_text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name not in ("rmse", "mae") and abs(value) < 1000:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:#.4g}"
