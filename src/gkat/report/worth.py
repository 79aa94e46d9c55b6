"""What attention was worth, in words."""

from typing import Any

from gkat.runs.run import Run

_FAIR = "For a fair figure, train again with --set attention=0."
_PRUNED = "The worse one was pruned once it had fallen behind, so this overstates the difference."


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
