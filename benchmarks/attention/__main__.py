"""The command line. The method is described in this package's docstring."""

import argparse
import os
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import benchmarks.attention
from benchmarks.accuracy import results
from benchmarks.accuracy.__main__ import THREADS, positive
from benchmarks.attention.arms import DEPTHS, run_arms
from benchmarks.attention.sets import SETS
from benchmarks.attention.table import table
from benchmarks.common import in_new_process

RESULTS = Path(__file__).with_name("results.jsonl")


def make_parser():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.attention",
        description=benchmarks.attention.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, folder = parser.add_argument, os.environ.get("GKAT_DATA")
    add("--data", type=Path, default=folder, help="the folder of data sets; GKAT_DATA by default")
    add("--sets", nargs="+", choices=SETS, default=list(SETS), metavar="SET", help="%(choices)s")
    add("--runs", type=positive, default=5, help="%(default)s by default")
    add("--workers", type=positive, default=os.cpu_count(), help="of one thread each")
    add("--out", type=Path, default=RESULTS, help="the results file, whose runs are not repeated")
    add("--epochs", type=positive, help="cut training short, to try things out; needs --out")
    add("--table", action="store_true", help="print the table from --out, and run nothing")
    return parser


def run_missing(options):
    running, more = {}, {"epochs": options.epochs} if options.epochs else {}

    def ready():
        """Later runs wait for run 0 to choose the control's depth."""
        known = results.read(options.out)
        for name in options.sets:
            first = known.get((name, "attention", 0))
            for run in range(options.runs if first else 1):
                if (name, "attention", run) not in known and (name, run) not in running.values():
                    return name, run, options.data, [first["depth"]] if first else DEPTHS, more
        return None

    with ThreadPoolExecutor(options.workers) as pool:
        while True:
            while len(running) < options.workers and (job := ready()):
                running[pool.submit(in_new_process, run_arms, *job)] = job[:2]
            if not running:
                return
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                results.add(options.out, done.result())
                print("{} run {} is done".format(*running.pop(done)), file=sys.stderr, flush=True)


def main():
    parser = make_parser()
    options = parser.parse_args()
    if not options.table:
        if options.data is None or not options.data.is_dir():
            parser.error("--data must name the folder of data sets")
        if options.epochs and options.out.resolve() == RESULTS.resolve():
            parser.error("--epochs gives results that do not belong in the table: pass --out")
        os.environ.update(dict.fromkeys(THREADS, "1"))  # for the jobs' processes
        run_missing(options)
    print(table([SETS[name] for name in options.sets], results.read(options.out)))


if __name__ == "__main__":
    main()
