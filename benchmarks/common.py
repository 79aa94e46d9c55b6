"""What the benchmarks share. Memory figures need Linux."""

import argparse
import json
import multiprocessing
import os
import platform
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import torch


def random_edges(nodes, degree, seed=0):
    """Uniformly random undirected edges, listed both ways, of this mean degree."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes, (2, nodes * degree // 2), generator=generator)
    return torch.cat([pairs, pairs.flip(0)], 1)


def _line(path, key):
    lines = Path(path).read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith(key)), None)


def resident_megabytes():
    """The memory in use now. The peak starts again from here."""
    Path("/proc/self/clear_refs").write_text("5")
    return int(_line("/proc/self/status", "VmRSS").split()[0]) * 1024 / 1e6


def peak_megabytes():
    return int(_line("/proc/self/status", "VmHWM").split()[0]) * 1024 / 1e6


def machine():
    processor = _line("/proc/cpuinfo", "model name") or platform.machine()
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor} ({vectors}), {torch.get_num_threads()} threads, torch {torch.__version__}"


def markdown(cells, rule=True):
    line = "| " + " | ".join(map(str, cells)) + " |"
    return line + "\n" + "|---" * len(cells) + "|" if rule else line


def time_layer(workload, nodes, channels, repeats):
    """Forward plus backward. `workload(nodes)()` gives a layer and its prepared structure."""

    def step(layer, structure, x):
        start = time.perf_counter()
        layer.zero_grad()
        x.grad = None
        layer(x, structure).square().mean().backward()
        return time.perf_counter() - start

    torch.manual_seed(0)
    step(*workload(1000)(), torch.randn(1000, channels, requires_grad=True))  # compiles
    prepare, x = workload(nodes), torch.randn(nodes, channels, requires_grad=True)
    before, start = resident_megabytes(), time.perf_counter()
    prepared = prepare()
    preparing = time.perf_counter() - start
    seconds = [step(*prepared, x) for _ in range(1 + repeats)]
    return {
        "seconds": statistics.median(seconds[1:]),
        "megabytes": peak_megabytes() - before,
        "process megabytes": peak_megabytes(),
        "prepare": preparing,
    }


def processes(count):
    """A pool that gives each task a new process."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), max_tasks_per_child=1)


def in_new_process(function, *arguments):
    with processes(1) as pool:
        return pool.submit(function, *arguments).result()


def data_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    folder = os.environ.get("GKAT_DATA")
    hint = "the folder of data sets; GKAT_DATA by default"
    parser.add_argument("--data", type=Path, default=folder, required=not folder, help=hint)
    return parser


def mean_and_spread(values, scale=100, digits=1):
    text = f"{scale * statistics.mean(values):.{digits}f}"
    return f"{text} ± {scale * statistics.stdev(values):.{digits}f}" if len(values) > 1 else text


def kept_results(function, jobs, file, workers):
    """`function(*job)` for each job, a process each. Results are kept in a file as they finish,
    and a job that the file already holds is not run again."""
    lines = file.read_text().splitlines() if file.exists() else []
    results = {tuple(line["job"]): line for line in map(json.loads, lines)}
    file.parent.mkdir(parents=True, exist_ok=True)
    with processes(workers) as pool:
        waiting = {pool.submit(function, *job): job for job in jobs if job not in results}
        for done in as_completed(waiting):
            job = waiting[done]
            results[job] = {"job": job, **done.result()}
            with file.open("a") as kept:
                print(json.dumps(results[job]), file=kept)
            print(results[job], file=sys.stderr, flush=True)
    return results
