from functools import partial
from pathlib import Path

from benchmarks import temporal
from benchmarks.common import data_parser, kept_results
from benchmarks.temporal.jobs import ROWS, run
from benchmarks.temporal.table import table

RESULTS = Path(__file__).with_name("results.jsonl")


def main():
    parser = data_parser(temporal.__doc__)
    parser.add_argument("--jobs", nargs="*", choices=ROWS, default=list(ROWS), help="those to run")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    jobs = [
        (name, row, seed)
        for name in options.jobs
        for row in ROWS[name][0]
        for seed in range(ROWS[name][1])
    ]
    results = kept_results(partial(run, options.data), jobs, options.results, workers=1)
    print("\n".join(table(results)))


if __name__ == "__main__":
    main()
