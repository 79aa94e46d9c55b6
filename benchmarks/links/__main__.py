import statistics
from functools import partial
from pathlib import Path

from benchmarks import links
from benchmarks.common import data_parser, kept_results, markdown, mean_and_spread
from benchmarks.links.jobs import DBLP, models_of, run
from benchmarks.links.rows import ROWS

RESULTS = Path(__file__).with_name("results.jsonl")


def main():
    parser = data_parser(links.__doc__)
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, DBLP], default=[*ROWS, DBLP])
    parser.add_argument("--models", nargs="+", default=["gkat", "gcn", "ncn", "records"])
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--table", action="store_true", help="run nothing")
    options = parser.parse_args()
    jobs = [
        (row, model, number)
        for row in options.rows
        for number in range(ROWS[row].runs if row in ROWS else 1)
        for model in models_of(row)
        if model in options.models and not options.table
    ]
    results = kept_results(partial(run, options.data), jobs, options.results, workers=1)
    print("\n".join(table(results)))


def table(results):
    """Each peer's column has its mean, and our lead with the standard error of the paired runs."""
    yield markdown(
        ["data", "score", "gkat", "peers", "best baseline", "published", "time", "memory"]
    )
    for name, row in ROWS.items():
        each = {m: [results.get((name, m, n)) for n in range(row.runs)] for m in models_of(name)}
        if not all(ours := each.pop("gkat")):
            continue
        second = "pr_auc" if "records" in each else "hard_mrr"
        for metric in (row.metric, second) if each else (row.metric,):
            own = [result["test"][metric] for result in ours]
            peers = (_peer(m, own, runs, metric) for m, runs in each.items() if all(runs))
            rivals = set(ours[0]["others"]) - {"gkat", "trees"}
            best = max(statistics.mean(r["others"][b][metric] for r in ours) for b in rivals)
            cost = (
                f"{max(r['seconds'] for r in ours):.0f} s",
                f"{max(r['gigabytes'] for r in ours):.1f} GB",
            )
            rest = (row.published, *cost) if metric == row.metric else ("",) * 3
            cells = row.title, metric, mean_and_spread(own), "; ".join(peers), f"{100 * best:.1f}"
            yield markdown([*cells, *rest], rule=False)
    for result in results.values():
        if "predict" in result:
            yield f"{result['job'][0]}: { ({k: v for k, v in result.items() if k in _EXTRAS}) }"


_EXTRAS = "as published", "predict", "rows", "seconds", "gigabytes"


def _peer(name, own, runs, metric):
    theirs = [result["test"][metric] for result in runs]
    leads = [100 * (a - b) for a, b in zip(own, theirs, strict=True)]
    error = f" ± {statistics.stdev(leads) / len(leads) ** 0.5:.1f}" if len(leads) > 1 else ""
    return f"{name} {100 * statistics.mean(theirs):.1f} ({statistics.mean(leads):+.1f}{error})"


if __name__ == "__main__":
    main()
