"""The result of `gkat evaluate` as lines for the terminal."""

from typing import Any

from gkat.report.score_words import (
    INTERVAL,
    decision_lines,
    score_label,
    score_text,
    scores_of,
    shown_scores,
    span,
)
from gkat.report.scores import row_noun, short_name
from gkat.report.terminal import aligned
from gkat.words import counted, shown


def evaluation_lines(scores: dict[str, Any]) -> list[str]:
    rivals = {short_name(name): own for name, own in scores["baselines"].items()}
    rivals["test then"] = scores["test"]
    table = [[counted(scores["rows"], row_noun(scores)), "model", INTERVAL, *rivals]]
    for target, name in shown_scores(scores):
        label, own = score_label(scores, target, name), scores_of(scores, target)
        others = (score_text(name, scores_of(rival, target).get(name)) for rival in rivals.values())
        label = label if target is None else f"{shown(target)} {label}"
        table.append([f"  {label}", score_text(name, own[name]), span(own, name), *others])
    lines = ["", *aligned(table, "<" + ">" * (2 + len(rivals))), *decision_lines(scores), ""]
    if scores["drift"] and not scores["warnings"]:
        lines.append("Inputs  are like those of training.")
    return lines + [f"Warning {text}" for text in scores["warnings"]]
