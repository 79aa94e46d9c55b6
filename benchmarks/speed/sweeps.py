"""Looking for cliffs: in heads, head widths, a power-law graph, threads and compiling."""

import os
import tempfile
from unittest import mock

import torch

import gkat
from benchmarks.common import in_new_process, random_edges, seconds_of
from benchmarks.speed.graphs import Shape

NODES = 30_000
RANDOM, SKEWED = Shape("random", NODES, 10), Shape("power law", NODES, 10)
HEADS = "graph", "heads", "width", "fastest peer, ms", "GKATConv, ms", "×", "exact, ms", "×"
THREAD_HEADS = "threads", "GKATConv, MB", "with one head, MB", "exact, MB"
COMPILE_HEADS = "process", "GKATConv, s", "then other shapes, s", "then the gkat network, s"
CASES = [
    *((RANDOM, heads, 8) for heads in (1, 3, 8, 16)),
    *((RANDOM, 8, width) for width in (4, 12, 16, 32)),
    (RANDOM, 1, 64),
    (RANDOM, 4, 64),
    (SKEWED, 1, 8),
    (SKEWED, 8, 8),
]


def shapes(results):
    for case in CASES:
        peer = results.one_hop(*case)[0]["seconds"]
        ours = [results(layer, *case)["seconds"] for layer in ("GKATConv", "exact softmax")]
        cells = [text for own in ours for text in (f"{1000 * own:.0f}", f"{peer / own:.1f}")]
        yield case[0].name, *case[1:], f"{1000 * peer:.0f}", *cells


def threads(results):
    """Memory can be measured with more threads than cores, though time cannot."""
    shape, layers = (
        Shape("random", 100_000, 10),
        [("GKATConv", 8), ("GKATConv", 1), ("exact softmax", 8)],
    )
    for count in (1, 2, 16):
        found = (results(layer, shape, heads, threads=count) for layer, heads in layers)
        yield count, *(f"{one['megabytes']:,.0f}" for one in found)


def compiling(_):
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for process in ("the first after an install", "a later one"):
            yield process, *(f"{seconds:.2f}" for seconds in in_new_process(_first_steps))


def _first_steps():
    """On a graph so small that the time is that of compiling, or of loading the machine code."""
    graph, x = gkat.Graph(random_edges(100, 4), 100), torch.randn(100, 16)
    layers = (
        gkat.nn.GKATConv(16, 8, 8),
        gkat.nn.GKATConv(16, 20, 3),
        gkat.nn.GKAT(16, 2, structure=4),
    )
    return [seconds_of(lambda own=layer: own(x, graph).sum().backward()) for layer in layers]
