from functools import partial
from pathlib import Path

from benchmarks import links
from benchmarks.common import data_parser, kept_results
from benchmarks.links.jobs import DBLP, models_of, run
from benchmarks.links.rows import ROWS
from benchmarks.links.table import table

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


if __name__ == "__main__":
    main()
