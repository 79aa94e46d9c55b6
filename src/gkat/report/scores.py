"""The model beside its baselines, in the table that ends a run and in the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gkat.report.terminal import aligned
from gkat.tasks.objective import Scores
from gkat.tasks.pairs.exam import HARD_HITS, HITS, TOP
from gkat.tasks.pairs.link import ASSUMED
from gkat.words import counted, shown

NAMES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "balanced_accuracy": "balanced accuracy",
    "f1": "macro F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "ap": "average precision",
    "mrr": "MRR",
    **{f"hits@{k}": f"Hits@{k}" for k in HITS},
    "hard_auc": "AUC among hard negatives",
    "hard_mrr": "MRR among hard negatives",
    f"hard_hits@{HARD_HITS}": f"Hits@{HARD_HITS} among hard negatives",
    f"recall@{TOP}": f"recall@{TOP}",
    f"ndcg@{TOP}": f"NDCG@{TOP}",
}
_OF_LINKS = list(NAMES)[list(NAMES).index("ap") :]
_ERRORS = "rmse", "mae"
_MEMBERS = {"gkat": "network"}
_SHORT = {"common neighbours": "CN", "resource allocation": "RA", "personalised PageRank": "PPR"}
"""For a terminal's width."""
PARTS = {"test": "test", "val": "validation"}
_MOST_ROWS, _FEW_ROWS, _NAMED_LOSSES = 60, 100, 3
_OUTCOMES = {
    1: ("good", "The model beats the best baseline."),
    0: ("even", "The model does no better than the best baseline."),
    -1: ("bad", "A baseline beats the model."),
}


@dataclass(frozen=True)
class Contest:
    target: str
    score: str
    ours: str
    baseline: str
    theirs: str
    lead: int
    """1 if the model is better, -1 if the baseline is, and 0 for a tie."""


@dataclass(frozen=True)
class Verdict:
    tone: str
    headline: str
    sentences: list[str]
    caption: str = ""
    bars: tuple[tuple[str, str, float], ...] = ()
    """Whose score it is, the score, and the bar's length from 0 to 1."""


def score_lines(metrics: dict[str, Any]) -> list[str]:
    """Plain text for the contents of metrics.json. Targets' names are quoted and escaped."""
    table, columns = [], _columns(metrics)
    for part in ("val", "test"):
        if metrics[part] is None:
            table.append([f"{part.title()}: no labelled rows"])
            continue
        table.append(
            [
                f"{part.title()}, {counted(metrics[part]['rows'], row_noun(metrics))}",
                *(_SHORT.get(who, who) for who in columns),
            ]
        )
        for target, name in _rows(metrics[part]):
            label = _label(metrics[part], target, name)
            label = label if target is None else f"{shown(target)} {label}"
            values = _values(metrics, part, target, name)
            table.append([f"  {label}", *(_text(name, values.get(who)) for who in columns)])
    lines = aligned(table, "<" + ">" * len(columns))
    if row_noun(metrics) == "link":
        lines += [f"{', '.join(f'{short}: {who}' for who, short in _SHORT.items())}.", ASSUMED]
    return [*lines, *filter(None, [blend_sentence(metrics)]), *_losses(metrics)]


def row_noun(metrics: dict[str, Any]) -> str:
    return "link" if "negative_share" in metrics else "row"


def verdict(metrics: dict[str, Any]) -> Verdict:
    """Goes by the test rows, and by the validation rows only for want of them."""
    part = next((part for part in PARTS if any(_contests(metrics, part))), None)
    if part is None:
        sentences = [
            "No validation or test row could be scored, so nothing here says how the model does "
            "on new rows. Label more rows, or give it a split that holds some out."
        ]
        return Verdict("even", "The model has not been tested.", sentences)
    found, scores = list(_contests(metrics, part)), metrics[part]
    where = counted(scores["rows"], f"{PARTS[part]} {row_noun(metrics)}")
    if len(scores["targets"]) > 1:
        targets = counted(len(found), "target")
        won, lost = (sum(own.lead == lead for own in found) for lead in (1, -1))
        tone = "good" if won == len(found) else "bad" if lost > won else "even"
        headline = f"The model beats the best baseline on {won:,} of {targets}."
        ties = f" and as good on {len(found) - won - lost:,}" if won + lost < len(found) else ""
        sentences = [f"On the {where}, a baseline is better on {counted(lost, 'target')}{ties}."]
        if unscored := len(scores["targets"]) - len(found):
            sentences.append(f"{counted(unscored, 'more target')} could not be scored.")
        name = next((name for name in ("auc", "r2") if scores.get(name) is not None), None)
    else:
        own = found[0]
        name, (tone, headline) = own.score, _OUTCOMES[own.lead]
        sentences = [
            f"On the {where}, the model's {NAMES[name]} is {own.ours}, against {own.theirs} for "
            f"the {own.baseline} baseline."
        ]
        if part == "test" and any(val.lead * own.lead < 0 for val in _contests(metrics, "val")):
            sentences.append("On the validation rows it is the other way round.")
    if part == "val":
        sentences.append("There is no test score. These rows chose the model, so they flatter it.")
    if scores["rows"] < _FEW_ROWS:
        sentences.append("With so few rows, a difference may be chance.")
    if name is None:
        return Verdict(tone, headline, sentences)
    values = _values(metrics, part, None, name)
    longest = (max(values.values()) or 1) if name in _ERRORS else 1
    bars = tuple((who, _text(name, v), max(v, 0) / longest) for who, v in values.items())
    better = "lower" if name in _ERRORS else "higher"
    caption = f"{PARTS[part].capitalize()} {_label(scores, None, NAMES[name])}, {better} is better"
    return Verdict(tone, headline, sentences, caption, bars)


def score_table(metrics: dict[str, Any], part: str) -> dict[str, Any]:
    """Each line has a target or None, a score's name, and cells that know if they are the best."""
    columns, rows, lines = list(_columns(metrics)), list(_rows(metrics[part])), []
    if len(metrics[part]["targets"]) == 1:
        rows = [(None, name) for name in NAMES if name in metrics[part]]
    for target, name in rows[:_MOST_ROWS]:
        values = _values(metrics, part, target, name)
        best = _text(name, values[_best(values, name)]) if values else None
        cells = [(text := _text(name, values.get(who)), text == best) for who in columns]
        lines.append((target, _label(metrics[part], target, NAMES[name]), cells))
    hidden = len(rows) - len(lines)
    return {"rows": metrics[part]["rows"], "columns": columns, "lines": lines, "hidden": hidden}


def _columns(metrics: dict[str, Any]) -> dict[str, Any]:
    names = (
        name.replace("_", " ").replace("pagerank", "PageRank") for name in metrics["baselines"]
    )
    baselines = dict(zip(names, metrics["baselines"].values(), strict=True))
    return {"model": metrics, **_members(metrics), **baselines}


def _members(metrics: dict[str, Any]) -> dict[str, Any]:
    return {_MEMBERS.get(name, name): own for name, own in metrics.get("blend", {}).items()}


def blend_sentence(metrics: dict[str, Any]) -> str:
    """Empty unless the model is a blend."""
    if not (members := _members(metrics)):
        return ""
    weights = {name: list(own["weights"].values()) for name, own in members.items()}
    shares = " and ".join(f"{sum(own) / len(own):.0%} {name}" for name, own in weights.items())
    several = ", on average over the targets" if len(next(iter(weights.values()))) > 1 else ""
    return f"The model is a blend of {shares}{several}."


def _values(metrics: dict[str, Any], part: str, target: str | None, name: str) -> dict[str, float]:
    """One score of the model and of each baseline, leaving out those that lack it."""
    scores = {who: own[part] for who, own in _columns(metrics).items()}
    if target is not None:
        scores = {who: own["targets"][target] for who, own in scores.items()}
    return {who: own[name] for who, own in scores.items() if own[name] is not None}


def _best(values: dict[str, float], name: str) -> str:
    return (min if name in _ERRORS else max)(values, key=lambda who: values[who])


def _rows(scores: Scores) -> Iterator[tuple[str | None, str]]:
    """Each row's target (None for the mean over targets) and its score."""
    each = scores["targets"]
    rare = any(own.get("rare_class") is not None for own in each.values())
    # The targets' units differ, so a mean of their errors would say nothing.
    numbers = ["rmse", "mae", "r2"] if len(each) == 1 else ["r2"]
    for name in ["accuracy", "auc", *(["pr_auc"] if rare else []), *numbers, *_OF_LINKS]:
        if scores.get(name) is not None:
            yield None, name
    if len(each) > 1:
        for target, own in each.items():
            extra = ["pr_auc"] if own.get("rare_class") is not None else []
            for name in dict.fromkeys([_deciding(own), *extra]):
                yield target, name


def _deciding(own: Scores) -> str:
    """The one score by which a target is judged."""
    if "rmse" in own:
        return "rmse"
    if "hard_mrr" in own:  # Random non-links are too easy to tell models apart.
        return "auc" if own["hard_mrr"] is None else "hard_mrr"
    if own["classes"] > 2 or own["auc"] is None:
        return "accuracy"
    return "auc" if own["rare_class"] is None else "pr_auc"


def _contests(metrics: dict[str, Any], part: str) -> Iterator[Contest]:
    """For each target that `part` can score, the model against the best baseline on those rows."""
    for target, own in metrics[part]["targets"].items() if metrics[part] else ():
        name = _deciding(own)
        values = _values(metrics, part, target, name)
        values = {who: value for who, value in values.items() if who not in _members(metrics)}
        rivals = {who: value for who, value in values.items() if who != "model"}
        if "model" in values and rivals:
            rival = _best(rivals, name)
            ours, theirs = _text(name, values["model"]), _text(name, values[rival])
            # A lead too small to show in the table is none.
            lead = 0 if ours == theirs else 1 if _best(values, name) == "model" else -1
            yield Contest(target, name, ours, rival, theirs, lead)


def _losses(metrics: dict[str, Any]) -> list[str]:
    losses = [contest for contest in _contests(metrics, "val") if contest.lead < 0]
    if not losses:
        return []
    targets = len(metrics["val"]["targets"])
    if targets == 1:
        lost = losses[0]
        return [
            f"On validation the {lost.baseline} baseline beats the model: "
            f"{lost.score} {lost.theirs} against {lost.ours}."
        ]
    named = [f"{shown(lost.target)} ({lost.baseline})" for lost in losses[:_NAMED_LOSSES]]
    more = f" and {len(losses) - len(named):,} more" if len(losses) > len(named) else ""
    return [
        f"On validation a baseline beats the model on {len(losses):,} of "
        f"{targets:,} targets: {', '.join(named)}{more}."
    ]


def _label(scores: Scores, target: str | None, name: str) -> str:
    return f"mean {name}" if target is None and len(scores["targets"]) > 1 else name


def _text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name not in _ERRORS and abs(value) < 1000:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:#.4g}"
