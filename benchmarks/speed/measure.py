"""Single measurements, each in a new process, and the file that keeps them."""

import json
import statistics
import sys
import warnings
from typing import NamedTuple

import torch

from benchmarks.common import in_new_process, seconds_of, time_layer
from benchmarks.speed.graphs import FILES, Shape, load
from benchmarks.speed.layers import LAYERS, ONE_HOP, attention_alone

KERNEL = "the fused kernel"
_WARM_UP = Shape("random", 1000, 10)
_SIDE = 2048  # of the matrices whose product shows what the machine can do


class Job(NamedTuple):
    layer: str
    shape: Shape
    heads: int = 8
    width: int = 8
    threads: int = 0
    """0 leaves it to torch."""


class Unmeasured(Exception):
    """Its text stands in the figure's place."""


class Results:
    """`results(layer, shape, ...)` measures once, and then remembers."""

    def __init__(self, options):
        self.options, self.file = options, options.out / "results.jsonl"
        options.out.mkdir(parents=True, exist_ok=True)
        if not options.resume:
            self.file.unlink(missing_ok=True)
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        self.known = {line["job"]: line for line in map(json.loads, lines)}

    def __call__(self, *arguments, **named):
        job, options = Job(*arguments, **named), self.options
        if job.shape.name in FILES and options.data is None:
            raise Unmeasured("needs --data")
        settings = options.data, options.device, options.repeats
        try:
            return self.once(f"{job} on {options.device}", in_new_process, measure, job, *settings)
        except torch.OutOfMemoryError:
            raise Unmeasured(f"{job.layer} is out of memory") from None

    def once(self, key, function, *arguments):
        if key not in self.known:
            self.known[key] = {"job": key, **function(*arguments)}
            with self.file.open("a") as kept:
                print(json.dumps(self.known[key]), file=kept)
            print(f"{key}: {self.known[key]['seconds']:.3f} s", file=sys.stderr, flush=True)
        return self.known[key]

    def one_hop(self, *arguments, **named):
        """The fastest of the one-hop peers that fit the device, with its name."""
        found, causes = [], []
        for name in ONE_HOP:
            try:
                found.append((self(name, *arguments, **named), name))
            except Unmeasured as cause:
                causes.append(cause)
        if not found:
            raise causes[0]
        return min(found, key=lambda one: one[0]["seconds"])


def time_of(found):
    seconds = found["seconds"]
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.1f} ms"


def cost_of(found):
    return f"{time_of(found)}, {found['megabytes']:,.0f} MB"


def measure(job, folder, device, repeats):
    # Otherwise a failing kernel would leave the reference implementation to be timed.
    warnings.filterwarnings("error", "gkat's Triton kernels")
    if job.threads:
        torch.set_num_threads(job.threads)
    edges, small = load(job.shape, folder).to(device), load(_WARM_UP).to(device)
    if job.layer == KERNEL:
        return _flops(job, edges, device, repeats)

    def workload(nodes):
        own = edges if nodes == edges.nodes else small
        return lambda: LAYERS[job.layer](own, job.heads, job.width)

    return time_layer(workload, edges.nodes, job.heads * job.width, repeats, device)


def _flops(job, edges, device, repeats):
    """In turns with the matrix product, so that both meet the machine in the same mood."""
    (step, flops), square = attention_alone(edges, job.heads, job.width), torch.randn(_SIDE, _SIDE)
    square, ours, product = square.to(device), [], []
    for _ in range(1 + 2 * repeats):
        ours.append(seconds_of(step, device))
        product += [seconds_of(lambda: square @ square, device) for _ in range(3)]
    seconds = statistics.median(ours[1:])
    return {
        "seconds": seconds,
        "gflops": flops / seconds / 1e9,
        "product gflops": 2 * _SIDE**3 / statistics.median(product[3:]) / 1e9,
    }
