"""The command line. The method is described in this package's docstring."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import benchmarks.accuracy
from benchmarks.accuracy import results
from benchmarks.accuracy.jobs import run_job
from benchmarks.accuracy.plan import GROUPS, UNTUNED
from benchmarks.accuracy.rows import ROWS
from benchmarks.accuracy.runner import MissingProgram, run_all
from benchmarks.accuracy.table import tables
from benchmarks.common import in_new_process

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.accuracy",
        description=benchmarks.accuracy.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, folder = parser.add_argument, os.environ.get("GKAT_DATA")
    add("--data", type=Path, default=folder, help="the folder of data sets; GKAT_DATA by default")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s")
    add("--models", nargs="+", choices=GROUPS, default=UNTUNED, metavar="MODEL", help="%(choices)s")
    add("--runs", type=positive, help="at most this many runs of each model")
    add("--trials", type=positive, default=8, help="of each tuned model; %(default)s by default")
    add("--workers", type=positive, default=os.cpu_count(), help="of one thread each")
    add("--out", type=Path, default=results.RESULTS, help="the results file")
    add("--again", action="store_true", help="run the chosen jobs even if they have results")
    add("--epochs", type=positive, help="cut training short, to try things out; needs --out")
    add("--chemprop", default="chemprop", help="its executable; by default the one on PATH")
    add("--table", action="store_true", help="print the tables from --out, and run nothing")
    return parser


def main():
    parser = make_parser()
    options = parser.parse_args()
    rows = [ROWS[name] for name in options.rows]
    if options.table:
        print(tables(rows, results.read(options.out)))
        return
    if options.data is None or not options.data.is_dir():
        parser.error("--data must name the folder of data sets")
    if options.epochs and options.out.resolve() == results.RESULTS.resolve():
        parser.error("--epochs gives results that do not belong in the table: pass another --out")

    program = shutil.which(options.chemprop)
    program = program and Path(program).absolute()

    def run(job):
        if job.model.endswith("chemprop") and program is None:
            raise MissingProgram(
                f"There is no program {options.chemprop!r}. Run `pip install chemprop` in an "
                "environment of its own, and pass --chemprop ENVIRONMENT/bin/chemprop."
            )
        return in_new_process(run_job, job, options.data, options.epochs, program)

    os.environ.update(dict.fromkeys(THREADS, "1"))  # for the jobs' processes
    failed = run_all(
        run,
        rows,
        options.models,
        options.out,
        trials=options.trials,
        runs=options.runs,
        workers=options.workers,
        again=options.again,
    )
    if failed:
        sys.exit(f"Failed, with any jobs that wait on them: {'; '.join(map(str, failed))}")


if __name__ == "__main__":
    main()
