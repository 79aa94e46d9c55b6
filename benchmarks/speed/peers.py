"""The layer beside PyG's one-hop attention, eager and compiled. The ratios are to the fastest."""

from benchmarks.speed.graphs import DBLP, DENSE, SMALL, SPARSE, TOLOKERS, Shape
from benchmarks.speed.layers import ONE_HOP
from benchmarks.speed.measure import Unmeasured, cost_of

HEADS = "layer", "graph", "ours", *ONE_HOP, "speed", "memory"
TITLES = {"GKATConv": "reference layer", "exact softmax": "exact softmax, one hop"}
ROWS = [
    *(("GKATConv", shape) for shape in (SPARSE, DENSE, DBLP, TOLOKERS, SMALL)),
    *(("exact softmax", shape) for shape in (SPARSE, DENSE)),
]
GPU_ROWS = [("GKATConv", Shape("random", 500_000, 50)), *ROWS]


def _cost(results, layer, shape):
    try:
        return cost_of(results(layer, shape))
    except Unmeasured as cause:
        return cause


def _ratios(results, layer, shape):
    try:
        ours, (theirs, _) = results(layer, shape), results.one_hop(shape)
    except Unmeasured:
        return "", ""
    speed, memory = theirs["seconds"] / ours["seconds"], ours["megabytes"] / theirs["megabytes"]
    return f"{speed:.1f}×", f"{memory:.2f}"


def table(results):
    for layer, shape in ROWS if results.options.device == "cpu" else GPU_ROWS:
        costs = [_cost(results, name, shape) for name in (layer, *ONE_HOP)]
        yield TITLES[layer], shape, *costs, *_ratios(results, layer, shape)
