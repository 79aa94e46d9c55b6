"""The model beside its baselines, in the table that ends a run and in the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gkat.report.score_words import (
    ERRORS,
    INTERVAL,
    NAMES,
    deciding,
    decision_lines,
    score_label,
    score_text,
    scores_of,
    shown_scores,
    span,
)
from gkat.report.terminal import aligned
from gkat.tasks.bootstrap import CONFIDENCE
from gkat.tasks.metrics import FOLDS
from gkat.tasks.pairs.link import ASSUMED
from gkat.words import counted, shown

_MEMBERS = {"gkat": "network"}
_SHORT = {"common neighbours": "CN", "resource allocation": "RA", "personalised PageRank": "PPR"}
"""For a terminal's width."""
PARTS = {"test": "test", "val": "validation"}
TABLES = {"test": "test", FOLDS: "cross-validation", "val": "validation"}
_MOST_ROWS, _NAMED_LOSSES = 60, 3
_OUTCOMES = {
    1: ("good", "The model beats the best baseline."),
    0: ("even", "The model is not clearly better than the best baseline."),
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
    """1 if the model is better, -1 if the baseline is, and 0 if the interval of their difference
    holds zero."""
    difference: str
    """The model's score less the baseline's, with its interval."""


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
    for part in ("val", "test", *[FOLDS] * (FOLDS in metrics)):
        if metrics[part] is None:
            table.append([f"{part.title()}: no labelled rows"])
            continue
        table.append(
            [
                f"{part.title()}, {counted(metrics[part]['rows'], row_noun(metrics))}",
                *map(short_name, columns),
                f"model's {CONFIDENCE:.0%}",
            ]
        )
        for target, name in shown_scores(metrics[part]):
            label = score_label(metrics[part], target, name)
            label = label if target is None else f"{shown(target)} {label}"
            values = _values(metrics, part, target, name)
            texts = (score_text(name, values.get(who)) for who in columns)
            table.append([f"  {label}", *texts, span(scores_of(metrics[part], target), name)])
    lines = aligned(table, "<" + ">" * (len(columns) + 1))
    if row_noun(metrics) == "link":
        lines += [f"{', '.join(f'{short}: {who}' for who, short in _SHORT.items())}.", ASSUMED]
    return [
        *lines,
        *filter(None, [blend_sentence(metrics)]),
        *decision_lines(
            metrics["test"] or metrics["val"], " on test" if metrics["test"] else " on validation"
        ),
        *_losses(metrics),
    ]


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
        even = len(found) - won - lost
        ties = f", and on {even:,} the difference may be chance" if even else ""
        sentences = [f"On the {where}, a baseline is better on {counted(lost, 'target')}{ties}."]
        if unscored := len(scores["targets"]) - len(found):
            sentences.append(f"{counted(unscored, 'more target')} could not be scored.")
        name = next((name for name in ("auc", "r2") if scores.get(name) is not None), None)
    else:
        own = found[0]
        name, (tone, headline) = own.score, _OUTCOMES[own.lead]
        sentences = [
            f"On the {where}, the model's {NAMES[name]} is {own.ours}, against {own.theirs} for "
            f"the {own.baseline} baseline: a difference of {own.difference}."
        ]
        if part == "test" and any(val.lead * own.lead < 0 for val in _contests(metrics, "val")):
            sentences.append("On the validation rows it is the other way round.")
    if part == "val":
        sentences.append("There is no test score. These rows chose the model, so they flatter it.")
    if name is None:
        return Verdict(tone, headline, sentences)
    values = _values(metrics, part, None, name)
    longest = (max(values.values()) or 1) if name in ERRORS else 1
    bars = tuple((who, score_text(name, v), max(v, 0) / longest) for who, v in values.items())
    better = "lower" if name in ERRORS else "higher"
    caption = (
        f"{PARTS[part].capitalize()} {score_label(scores, None, NAMES[name])}, {better} is better"
    )
    return Verdict(tone, headline, sentences, caption, bars)


def score_table(metrics: dict[str, Any], part: str) -> dict[str, Any]:
    """Each line has a target or None, a score's name, and cells: a score, whether it is the best,
    and its interval."""
    columns, rows, lines = list(_columns(metrics)), list(shown_scores(metrics[part])), []
    if len(metrics[part]["targets"]) == 1:
        rows = [(None, name) for name in NAMES if name in metrics[part]]
    for target, name in rows[:_MOST_ROWS]:
        values = _values(metrics, part, target, name)
        best = score_text(name, values[_best(values, name)]) if values else None
        cells = [
            (
                text := score_text(name, values.get(who)),
                text == best,
                span(scores_of(own[part], target), name),
            )
            for who, own in _columns(metrics).items()
        ]
        lines.append((target, score_label(metrics[part], target, NAMES[name]), cells))
    hidden = len(rows) - len(lines)
    return {"rows": metrics[part]["rows"], "columns": columns, "lines": lines, "hidden": hidden}


def _columns(metrics: dict[str, Any]) -> dict[str, Any]:
    baselines = {_spelt(name): own for name, own in metrics["baselines"].items()}
    return {"model": metrics, **_members(metrics), **baselines}


def short_name(name: str) -> str:
    return _SHORT.get(_spelt(name), _spelt(name))


def _spelt(name: str) -> str:
    return name.replace("_", " ").replace("pagerank", "PageRank")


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
    scores = {who: scores_of(own[part], target) for who, own in _columns(metrics).items()}
    return {who: own[name] for who, own in scores.items() if own.get(name) is not None}


def _best(values: dict[str, float], name: str) -> str:
    return (min if name in ERRORS else max)(values, key=lambda who: values[who])


def _contests(metrics: dict[str, Any], part: str) -> Iterator[Contest]:
    """For each target that `part` can score, the model against the best baseline on those rows."""
    for target, own in metrics[part]["targets"].items() if metrics[part] else ():
        name = deciding(own)
        values = _values(metrics, part, target, name)
        values = {who: value for who, value in values.items() if who not in _members(metrics)}
        rivals = {who: value for who, value in values.items() if who != "model"}
        if "model" in values and rivals:
            each = {who: contest(metrics, part, target, who) for who in rivals}
            best = each[_best(rivals, name)]
            # A baseline that is a little worse, but varies more, is not beaten either.
            unclear = (own for own in each.values() if own.lead < 1)
            yield next(unclear, best) if best.lead == 1 else best


def contest(metrics: dict[str, Any], part: str, target: str, baseline: str) -> Contest:
    """By the interval of the paired difference."""
    ours, theirs = (_columns(metrics)[who][part]["targets"][target] for who in ("model", baseline))
    name = deciding(ours)
    low, high = theirs["difference"].get(name) or (0, 0)
    lead = ((low > 0) - (high < 0)) * (-1 if name in ERRORS else 1)
    difference, ends = score_text(name, ours[name] - theirs[name]), span(theirs, name, "difference")
    difference += f" ({INTERVAL} {ends})" * bool(ends)
    texts = score_text(name, ours[name]), baseline, score_text(name, theirs[name])
    return Contest(target, name, *texts, lead, difference)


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
