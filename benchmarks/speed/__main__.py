"""The command line. The method is described in this package's docstring."""

import argparse
import importlib.util
import os
from pathlib import Path

import benchmarks.speed
from benchmarks.common import machine, markdown
from benchmarks.speed import curves, peers, sweeps, workloads
from benchmarks.speed.measure import Results

TABLES = {
    "peers": (peers.HEADS, peers.table),
    "workloads": (workloads.HEADS, workloads.table),
    "shapes": (sweeps.HEADS, sweeps.shapes),
    "threads": (sweeps.THREAD_HEADS, sweeps.threads),
    "compiling": (sweeps.COMPILE_HEADS, sweeps.compiling),
}
PARTS = [*TABLES, "curves"]


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description=benchmarks.speed.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, folder = parser.add_argument, os.environ.get("GKAT_DATA")
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    add("--data", type=Path, default=folder, help="the folder of data sets; GKAT_DATA by default")
    add("--device", default="cpu")
    add("--repeats", type=int, default=3, help="the least number of timed steps")
    add("--out", type=Path, default=Path("results/speed"), help="%(default)s by default")
    add("--resume", action="store_true", help="keep the measurements that --out holds")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(PARTS)}")
    if options.device != "cpu" and importlib.util.find_spec("triton") is None:
        parser.error("--device needs Triton, or the reference implementation would be timed")

    results = Results(options)
    print(machine(options.device))
    for part in options.parts or PARTS:
        if part == "curves":
            curves.draw(results, options.out / "speed.png")
            print(f"\nThe picture is {options.out / 'speed.png'}")
        elif part in ("peers", "workloads", "shapes") or options.device == "cpu":
            heads, rows = TABLES[part]
            print("\n" + markdown(heads))
            for cells in rows(results):
                print(markdown(cells, rule=False), flush=True)


if __name__ == "__main__":
    main()
