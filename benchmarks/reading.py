"""Time and memory of `gkat.read` on a large edge table with string ids.

python -m benchmarks.reading [--rows N ...] [--cases NAME ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import machine, markdown

ROWS_A_NODE = 10
CASES = {
    "edges alone": {},
    "with a node table": {"nodes": True},
    "and a weight": {"nodes": True, "weight": True},
    "spaces, as from SNAP": {"separator": " "},
    "ids of 36 characters": {"nodes": True, "digits": 28},
}
# In a process that loads no torch, as `gkat inspect` does not.
MEASURE = """
import json, sys, time
from pathlib import Path
from gkat import read
start = time.perf_counter()
read(**json.loads(sys.argv[1]))
peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(time.perf_counter() - start, int(peak) * 1024 / 1e9)
"""


def write_tables(folder, rows, nodes=False, weight=False, separator=",", digits=8):
    rng, count = np.random.default_rng(0), rows // ROWS_A_NODE
    ids = "account-" + pl.Series(rng.permutation(count)).cast(pl.String).str.zfill(digits)
    edges = pl.DataFrame({end: ids[rng.integers(count, size=rows)] for end in ("source", "target")})
    if weight:
        edges = edges.with_columns(weight=rng.integers(1, 100_000, rows) / 100)
    files = {"edges": str(folder / "edges.csv")}
    edges.write_csv(files["edges"], separator=separator)
    if nodes:
        files["nodes"] = str(folder / "nodes.csv")
        pl.DataFrame({"id": ids, "age": rng.integers(99, size=count)}).write_csv(files["nodes"])
    return files


def measure(command):
    start = time.perf_counter()
    seconds, peak = map(float, subprocess.check_output(command).split())
    return seconds, time.perf_counter() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="the median run is shown")
    options = parser.parse_args()
    print(
        machine(),
        markdown(["case", "rows", "file, MB", "seconds", "with start-up", "peak, GB"]),
        sep="\n\n",
    )
    for case in options.cases:
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as folder:
                files = write_tables(Path(folder), rows, **CASES[case])
                size = Path(files["edges"]).stat().st_size / 1e6
                command = [sys.executable, "-c", MEASURE, json.dumps(files)]
                runs = sorted(measure(command) for _ in range(options.repeats))
            seconds, whole, peak = runs[len(runs) // 2]
            cells = [
                case,
                f"{rows:,}",
                f"{size:,.0f}",
                f"{seconds:.2f}",
                f"{whole:.2f}",
                f"{peak:.2f}",
            ]
            print(markdown(cells, rule=False), flush=True)


if __name__ == "__main__":
    main()
