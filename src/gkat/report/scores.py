"""The report's first statement, and its tables of scores."""

from dataclasses import dataclass
from typing import Any

from gkat.report.scoreboard import baselines_of, contests, pick, score_rows, score_text
from gkat.words import count

NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
PARTS = {"test": "test", "val": "validation"}
_MOST_ROWS = 60
_FEW_ROWS = 100
_OUTCOMES = {
    1: ("good", "The model beats the best baseline."),
    0: ("even", "The model does no better than the best baseline."),
    -1: ("bad", "A baseline beats the model."),
}


@dataclass(frozen=True)
class Verdict:
    tone: str
    headline: str
    sentences: list[str]
    caption: str = ""
    bars: tuple[tuple[str, str, float], ...] = ()
    """Whose score it is, the score, and the bar's length from 0 to 1."""


@dataclass(frozen=True)
class Row:
    target: str | None
    score: str
    cells: list[tuple[str, bool]]
    """The text, and whether it is the row's best."""


def verdict(metrics: dict[str, Any]) -> Verdict:
    """Goes by the test rows, and by the validation rows only for want of them."""
    part = next((part for part in PARTS if contests(metrics, part)), None)
    if part is None:
        sentences = [
            "No validation or test row could be scored, so nothing here says how the model does "
            "on new rows. Label more rows, or give it a split that holds some out."
        ]
        return Verdict("even", "The model has not been tested.", sentences)
    found, rows = contests(metrics, part), metrics[part]["rows"]
    where = count(rows, f"{PARTS[part]} row")
    cautions = []
    if part == "val":
        cautions.append("There is no test score. These rows chose the model, so they flatter it.")
    if rows < _FEW_ROWS:
        cautions.append("With so few rows, a difference may be chance.")
    if len(metrics[part]["targets"]) > 1:
        won, lost = (sum(own.lead == lead for own in found) for lead in (1, -1))
        tone = "good" if won == len(found) else "bad" if lost > won else "even"
        headline = f"The model beats the best baseline on {won:,} of {count(len(found), 'target')}."
        ties = f" and as good on {len(found) - won - lost:,}" if won + lost < len(found) else ""
        sentences = [f"On the {where}, a baseline is better on {count(lost, 'target')}{ties}."]
        if unscored := len(metrics[part]["targets"]) - len(found):
            sentences.append(f"{count(unscored, 'more target')} could not be scored.")
        mean = next((name for name in ("auc", "r2") if metrics[part].get(name) is not None), None)
        return Verdict(tone, headline, sentences + cautions, *_bars(metrics, part, mean, "mean "))

    own = found[0]
    ours, theirs = score_text(own.score, own.ours), score_text(own.score, own.theirs)
    sentences = [
        f"On the {where}, the model's {NAMES[own.score]} is {ours}, against {theirs} for the "
        f"{own.baseline} baseline."
    ]
    if part == "test" and any(val.lead * own.lead < 0 for val in contests(metrics, "val")):
        sentences.append("On the validation rows it is the other way round.")
    return Verdict(*_OUTCOMES[own.lead], sentences + cautions, *_bars(metrics, part, own.score))


def score_table(metrics: dict[str, Any], part: str) -> dict[str, Any]:
    columns = _columns(metrics, part)
    lines = [(target, name) for _, target, name in score_rows(metrics[part])]
    if single := len(metrics[part]["targets"]) == 1:
        lines = [(None, name) for name in NAMES if name in metrics[part]]
    rows = []
    for target, name in lines[:_MOST_ROWS]:
        values = [pick(scores, target, name) for scores in columns.values()]
        known = [value for value in values if value is not None]
        best = score_text(name, (min if name in ("rmse", "mae") else max)(known)) if known else None
        cells = [(text := score_text(name, value), text == best) for value in values]
        label = f"mean {NAMES[name]}" if target is None and not single else NAMES[name]
        rows.append(Row(target, label, cells))
    hidden = len(lines) - len(rows)
    return {"rows": metrics[part]["rows"], "columns": [*columns], "lines": rows, "hidden": hidden}


def _columns(metrics: dict[str, Any], part: str) -> dict[str, Any]:
    return {name: own[part] for name, own in {"model": metrics, **baselines_of(metrics)}.items()}


def _bars(
    metrics: dict[str, Any], part: str, name: str | None, prefix: str = ""
) -> tuple[str, tuple[tuple[str, str, float], ...]]:
    if name is None:
        return "", ()
    values = {who: scores[name] for who, scores in _columns(metrics, part).items()}
    known = {who: value for who, value in values.items() if value is not None}
    longest = (max(known.values()) or 1) if name == "rmse" else 1
    bars = tuple((who, score_text(name, v), max(v, 0) / longest) for who, v in known.items())
    better = "lower" if name == "rmse" else "higher"
    return f"{PARTS[part].capitalize()} {prefix}{NAMES[name]}, {better} is better", bars
