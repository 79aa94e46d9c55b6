"""The tables of the manual."""

import statistics

from benchmarks.common import markdown, mean_and_spread
from benchmarks.links.jobs import models_of
from benchmarks.links.rows import ROWS

_COLUMNS = "data", "score", "gkat", "peers (our lead)", "best baseline", "published", "s", "GB"
_NAMES = {
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "hard_mrr": "hard MRR",
    "hits@20": "Hits@20",
    "hits@100": "Hits@100",
    "gcn": "GCN",
    "ncn": "NCN",
    "records": "LightGBM",
}


def table(results):
    yield markdown(_COLUMNS)
    for name, row in ROWS.items():
        each = {m: [results.get((name, m, n)) for n in range(row.runs)] for m in models_of(name)}
        if all(ours := each.pop("gkat")):
            yield from _lines(row, ours, {m: runs for m, runs in each.items() if all(runs)})
    yield "\n" + markdown(["`gkat predict`", "score, as published", "s", "GB"])
    for result in (own for own in results.values() if "predict" in own):
        score = mean_and_spread([result["as published"]]) if "as published" in result else ""
        yield markdown([result["job"][0], score, *_cost([result["predict"]])], rule=False)


def _lines(row, ours, peers):
    second = "pr_auc" if "records" in peers else "hard_mrr"
    for metric in (row.metric, second) if peers else (row.metric,):
        own, first = [result["test"][metric] for result in ours], metric == row.metric
        leads = "; ".join(_peer(name, own, runs, metric) for name, runs in peers.items())
        baselines = set(ours[0]["others"]) - {"gkat", "trees"}
        best = max(statistics.mean(r["others"][b][metric] for r in ours) for b in baselines)
        rest = (row.published, *_cost(ours)) if first and row.published else ("",) * 3
        cells = row.title * first, _NAMES.get(metric, metric), mean_and_spread(own), leads
        yield markdown([*cells, f"{100 * best:.1f}", *rest], rule=False)


def _peer(name, own, runs, metric):
    theirs = [result["test"][metric] for result in runs]
    leads = [100 * (a - b) for a, b in zip(own, theirs, strict=True)]
    error = f" ± {statistics.stdev(leads) / len(leads) ** 0.5:.1f}" if len(leads) > 1 else ""
    mean = 100 * statistics.mean(theirs)
    return f"{_NAMES[name]} {mean:.1f} ({statistics.mean(leads):+.1f}{error})"


def _cost(runs):
    return f"{max(r['seconds'] for r in runs):.0f}", f"{max(r['gigabytes'] for r in runs):.1f}"
