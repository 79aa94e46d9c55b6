"""Effects, intervals, the service and `--init`: python -m benchmarks.decisions [PART ...]"""

from functools import partial
from pathlib import Path

from benchmarks.common import data_parser, kept_results, markdown
from benchmarks.decisions.jobs import PARTS, measure


def _cell(value):
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


def main():
    parser = data_parser(__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("build/decisions"), help="keeps the models"
    )
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results.jsonl"))
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for part in given.parts or PARTS:
        jobs = [(part, *job) for job in PARTS[part][1]]
        results = kept_results(partial(measure, given.data, given.work), jobs, given.results, 1)
        names = list(dict.fromkeys(name for job in jobs for name in results[job]))[1:]
        print(markdown([part, *names]))
        for job in jobs:
            cells = (_cell(results[job].get(name)) for name in names)
            print(markdown([" ".join(map(str, job[1:])), *cells], rule=False))
        print()


if __name__ == "__main__":
    main()
