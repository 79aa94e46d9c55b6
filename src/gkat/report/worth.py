"""What attention was worth, in words."""

from typing import Any

from gkat.runs.run import Run

_FAIR = "For a fair figure, train again with --set attention=0."


def worth_sentences(run: Run) -> list[str]:
    found: dict[str, Any] | None = (run.metrics or {}).get("attention", {}).get("worth")
    if found is None:
        if not run.config.has_attention:
            return ["No candidate with attention was compared with this model."]
        return ["What attention is worth was not measured in this run."]
    gain, noise = found["without"] - found["with"], found["standard_error"]
    errors = f"{found['with']:.3f} with attention and {found['without']:.3f}"
    difference = f"The standard error of the difference is {noise:.3f}."
    if abs(gain) <= 2 * noise:
        verdict = "Attention made no clear difference."
    elif found["method"] == "trained":
        verdict = "Attention helped." if gain > 0 else "Attention did worse than none."
    else:
        verdict = f"The model {'relies on' if gain > 0 else 'does better without'} its attention."
    if found["method"] == "trained":
        return [
            verdict,
            f"The best candidates had a validation error of {errors} without.",
            difference,
            "These rows also chose the epochs and the candidates.",
        ]
    return [
        verdict,
        f"Its validation error is {errors} with that switched off.",
        difference,
        f"A model that was trained without attention may lose less. {_FAIR}",
    ]
