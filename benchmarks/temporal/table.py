"""The tables of the manual."""

import statistics

from benchmarks.common import markdown, mean_and_spread
from benchmarks.temporal.jobs import ROWS

_COLUMNS = "data", "gkat", "network", "trees", "peer (our lead)", "also", "s"


def table(results):
    yield markdown(_COLUMNS)
    for name in ("fraud", "f1", "messages"):
        for row in ROWS[name][0]:
            if runs := [own for job, own in results.items() if job[:2] == (name, row)]:
                yield markdown(
                    [row, *_cells(runs, (1, 2) if row == "position" else (100, 1))], False
                )
    yield "\n" + markdown(["events", "examples", "train, s", "GB", "predict, s", "GB", "PR-AUC"])
    for own in (own for job, own in results.items() if job[0] == "scale"):
        costs = (f"{c['seconds']:.0f} | {c['gigabytes']:.1f}" for c in (own, own["predict"]))
        sizes = f"{own['events']:,}", f"{own['examples']:,}"
        yield markdown([*sizes, *costs, mean_and_spread([own["ours"]])], rule=False)


def _cells(runs, form):
    yield from (mean_and_spread([own[k] for own in runs], *form) for k in ("ours", "gkat", "trees"))
    yield _paired(runs, *form)
    if "unseen" in runs[0]:
        yield "unseen: " + _paired([own["unseen"] for own in runs], *form)
    else:
        name = "frozen" if "frozen" in runs[0] else "edge bank"
        yield f"{name}: {mean_and_spread([own[name] for own in runs], *form)}"
    yield f"{max(own['seconds'] for own in runs):.0f}"


def _paired(runs, scale, digits):
    """The peer's mean, and ours less the peer's with its standard error."""
    leads = [scale * (own["ours"] - own["peer"]) for own in runs]
    error = statistics.stdev(leads) / len(leads) ** 0.5 if len(leads) > 1 else float("nan")
    peer = scale * statistics.mean(own["peer"] for own in runs)
    return f"{peer:.{digits}f} ({statistics.mean(leads):+.{digits}f} ± {error:.{digits}f})"
