"""The results as Markdown: mean test scores, and the network's paired gain over each control."""

import numpy as np

from benchmarks.common import markdown

ARMS = ("network", "control", "constant")
HEADS = "data", "runs", "network", "control", "gain", "constant scores", "gain"


def gain(network, other, metric):
    """The mean, positive where the network is better, and its standard error."""
    gains = (np.asarray(network) - other) * (-1 if metric == "rmse" else 1)
    return gains.mean(), gains.std(ddof=1) / len(gains) ** 0.5


def table(sets, results):
    groups, lines = {}, [markdown(HEADS)]
    for own in sets:
        groups.setdefault(own.group or own.name, []).append(own)
    for name, members in groups.items():
        each = [{run for row, _, run in results if row == own.name} for own in members]
        if len(runs := sorted(set.intersection(*each))) > 1:
            lines.append(markdown(_cells(name, members, runs, results), rule=False))
    return "\n".join(lines)


def _cells(name, members, runs, results):
    metric = members[0].metric
    scale, digits, unit = (1, 4, "RMSE") if metric == "rmse" else (100, 1, "%")
    network, *controls = (
        scale
        * np.mean(
            [[results[m.name, "attention", r][arm]["test"] for r in runs] for m in members], 0
        )
        for arm in ARMS
    )
    cells = [f"{name}, {unit}", len(runs), f"{network.mean():.{digits}f}"]
    for other in controls:
        mean, error = gain(network, other, metric)
        bold = "**" * bool(mean > 2 * error)
        cells += [
            f"{other.mean():.{digits}f}",
            f"{bold}{mean + 0:+.{digits}f}{bold} ± {error:.{digits}f}",
        ]
    return cells
