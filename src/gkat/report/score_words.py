"""One score in words: its name, its value and its interval."""

from collections.abc import Iterator

from gkat.report.wording import percent
from gkat.tasks.bootstrap import CONFIDENCE
from gkat.tasks.objective import Scores
from gkat.tasks.pairs.exam import HARD_HITS, HITS, TOP
from gkat.words import shown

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
ERRORS = "rmse", "mae"
INTERVAL = f"{CONFIDENCE:.0%} interval"
_MOST_TOLD = 12


def span(scores: Scores, name: str, key: str = "intervals") -> str:
    """A score's interval, with a digit less than the score has. Empty if it has none."""
    if (ends := scores.get(key, {}).get(name)) is None:
        return ""
    shorter = name not in ERRORS and max(map(abs, ends)) < 1000
    return " to ".join(
        f"{round(end, 3) + 0:.3f}" if shorter else score_text(name, end) for end in ends
    )


def share(scores: Scores, name: str) -> str:
    """As a percentage, with its interval."""
    if scores[name] is None:
        return "-"
    ends = scores["intervals"][name]
    return percent(scores[name]) + (f" ({percent(ends[0])} to {percent(ends[1])})" if ends else "")


def scores_of(part: Scores | None, target: str | None) -> Scores:
    return {} if part is None else part if target is None else part["targets"][target]


def shown_scores(scores: Scores) -> Iterator[tuple[str | None, str]]:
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
            for name in dict.fromkeys([deciding(own), *extra]):
                yield target, name


def deciding(own: Scores) -> str:
    """The one score by which a target is judged."""
    if "rmse" in own:
        return "rmse"
    if "hard_mrr" in own:  # Random non-links are too easy to tell models apart.
        return "auc" if own["hard_mrr"] is None else "hard_mrr"
    if own["classes"] > 2 or own["auc"] is None:
        return "accuracy"
    return "auc" if own["rare_class"] is None else "pr_auc"


def score_label(scores: Scores, target: str | None, name: str) -> str:
    return f"mean {name}" if target is None and len(scores["targets"]) > 1 else name


def score_text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name not in ERRORS and abs(value) < 1000:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:#.4g}"


def decision_lines(scores: Scores | None, where: str = "") -> Iterator[str]:
    """What the thresholds and the intervals of a few targets give on these rows."""
    targets = list(scores["targets"].items()) if scores else []
    for target, own in targets[:_MOST_TOLD]:
        named = f"{shown(target)}: " * (len(targets) > 1)
        if decision := own.get("decision"):
            goal = f", chosen for {decision['goal']}" if decision["goal"] else ""
            flagged = target if own["positive_class"] is True else own["positive_class"]
            yield (
                f"{named}Flagging {shown(flagged)} from {decision['threshold']:.4g} "
                f"on{goal}, has precision {share(decision, 'precision')} and recall "
                f"{share(decision, 'recall')}{where}."
            )
        if (found := own.get("conformal")) and len(targets) == 1:
            kind, covered = "sets" if "classes" in own else "intervals", share(found, "coverage")
            yield f"{found['level']:.0%} {kind} hold the truth for {covered}{where}."
