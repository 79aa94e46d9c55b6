"""What attention and the graph were worth, in words."""

from typing import Any

from gkat.report.score_words import NAMES, deciding, span
from gkat.report.scores import PARTS, contest
from gkat.runs.run import Run

_OUTCOMES = {1: "helps", 0: "made no clear difference", -1: "does not help"}
_FAIR = "For a fair figure, train again with --set attention=0."
_PRUNED = "The worse one was pruned once it had fallen behind, so this overstates the difference."


def graph_worth(metrics: dict[str, Any], graph: str = "graph", edges: str = "edges") -> list[str]:
    """Against a model that sees no edges, and against this one on shuffled edges. The first
    sentence is the verdict. `graph` and `edges` are the words for those."""
    sentences, part = [], next((part for part in PARTS if metrics[part]), None)
    rival = next((name for name in ("features", "constant") if name in metrics["baselines"]), None)
    if part and rival:
        targets = metrics[part]["targets"].items()
        found = [
            contest(metrics, part, name, rival)
            for name, own in targets
            if own[deciding(own)] is not None
        ]
        who = (
            f"a simple model that sees no {edges}"
            if rival == "features"
            else "a constant, as the nodes have no columns"
        )
        leads = [own.lead for own in found]
        if len(found) == 1:
            sentences += [
                f"The {graph} {_OUTCOMES[leads[0]]}.",
                f"The {PARTS[part]} {NAMES[found[0].score]} is {found[0].ours}, against "
                f"{found[0].theirs} for {who}: a difference of {found[0].difference}.",
            ]
        elif found:
            sentences += [
                f"The {graph} helps for {leads.count(1):,} of {len(found):,} targets.",
                f"There the model is clearly better on the {PARTS[part]} rows than {who}.",
            ]
    if sentences and (rewired := (metrics["importance"] or {}).get("graph")):
        error = metrics["importance"]["error"]
        clear = (rewired["intervals"]["rise"] or [0])[0] > 0
        sentences.append(
            f"With its edges shuffled, the model's validation error goes from {error:.3f} to "
            f"{error + rewired['rise']:.3f}: a change of {rewired['rise']:+.3f}"
            + (f" (95% interval {ends})." if (ends := span(rewired, "rise")) else ".")
        )
        if not clear and sentences[0] == f"The {graph} {_OUTCOMES[1]}.":
            sentences[0] = "The model does well, but not clearly because of the graph."
    return sentences


def worth_sentences(run: Run) -> list[str]:
    found: dict[str, Any] | None = (run.metrics or {}).get("attention", {}).get("worth")
    if found is None:
        return ["What attention is worth was not measured in this run."]
    gain, noise = found["without"] - found["with"], found["standard_error"]
    clear = abs(gain) > 2 * noise
    errors = f"{found['with']:.3f} with attention and {found['without']:.3f}"
    difference = f"The standard error of the difference is {noise:.3f}."
    if found["method"] == "trained":
        how = ("better than" if gain > 0 else "worse than") if clear else "about as well as"
        return [
            f"The best model with attention did {how} the best without.",
            f"The validation error is {errors} without.",
            difference,
            "These rows also chose the epochs and the candidates.",
            *[_PRUNED] * found.get("pruned", False),
            "The first model is {}. The second is {}.".format(*found["models"]),
        ]
    verdict = f"The model {'relies on' if gain > 0 else 'does better without'} its attention."
    return [
        verdict if clear else "Attention made no clear difference.",
        f"The validation error is {errors} with that switched off.",
        difference,
        f"A model that was trained without attention may lose less. {_FAIR}",
    ]
