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

LEAST_SECONDS = 0.7  # for each repeat: a quick layer gets more steps


def random_edges(nodes, degree, seed=0):
    """Uniformly random undirected edges, listed both ways, of this mean degree."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes, (2, nodes * degree // 2), generator=generator)
    return torch.cat([pairs, pairs.flip(0)], 1)


def _line(path, key):
    lines = Path(path).read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith(key)), None)


def resident_megabytes(device="cpu"):
    """The memory in use now. The peak starts again from here."""
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats(device)
        return torch.cuda.memory_allocated(device) / 1e6
    Path("/proc/self/clear_refs").write_text("5")
    return int(_line("/proc/self/status", "VmRSS").split()[0]) * 1024 / 1e6


def peak_megabytes(device="cpu"):
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device) / 1e6
    return int(_line("/proc/self/status", "VmHWM").split()[0]) * 1024 / 1e6


def machine(device="cpu"):
    if device != "cpu":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    processor = _line("/proc/cpuinfo", "model name") or platform.machine()
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor} ({vectors}), {torch.get_num_threads()} threads, torch {torch.__version__}"


def markdown(cells, rule=True):
    line = "| " + " | ".join(map(str, cells)) + " |"
    return line + "\n" + "|---" * len(cells) + "|" if rule else line


def seconds_of(function, device="cpu"):
    wait = torch.get_device_module(device).synchronize
    wait(device)
    start = time.perf_counter()
    function()
    wait(device)
    return time.perf_counter() - start


def time_layer(workload, nodes, channels, repeats, device="cpu"):
    """Forward plus backward. `workload(nodes)()` gives a layer and what it takes beside x."""

    def step(layer, inputs, x):
        layer.zero_grad()
        x.grad = None
        layer(x, *inputs).square().mean().backward()

    def features(size):
        return torch.randn(size, channels, device=device, requires_grad=True)

    torch.manual_seed(0)
    layer, inputs = workload(1000)()
    step(layer.to(device), inputs, features(1000))  # compiles
    prepare, x, made = workload(nodes), features(nodes), []
    before = resident_megabytes(device)
    preparing = seconds_of(lambda: made.extend(prepare()), device)
    layer, inputs = made[0].to(device), made[1]
    step(layer, inputs, x)
    seconds = []
    while len(seconds) < repeats or sum(seconds) < repeats * LEAST_SECONDS:
        seconds.append(seconds_of(lambda: step(layer, inputs, x), device))
    return {
        "seconds": statistics.median(seconds),
        "megabytes": peak_megabytes(device) - before,
        "process megabytes": peak_megabytes(device),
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


def kept_results(function, jobs, file, workers, pool_of=processes):
    """`function(*job)` for each job, by default a process each. Results are kept in a file as
    they finish, and a job that the file already holds is not run again."""
    lines = file.read_text().splitlines() if file.exists() else []
    results = {tuple(line["job"]): line for line in map(json.loads, lines)}
    file.parent.mkdir(parents=True, exist_ok=True)
    with pool_of(workers) as pool:
        waiting = {pool.submit(function, *job): job for job in jobs if job not in results}
        for done in as_completed(waiting):
            job = waiting[done]
            results[job] = {"job": job, **done.result()}
            with file.open("a") as kept:
                print(json.dumps(results[job]), file=kept)
            print(results[job], file=sys.stderr, flush=True)
    return results
