"""Time the reference layer beside its peers, forward plus backward, in one run.

    python -m benchmarks.speed [--nodes N --degree D] [--repeats R]

Each layer runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

import torch
from torch_geometric.nn import GATv2Conv, TransformerConv

import gkat
from benchmarks.common import machine, markdown, peak_megabytes, random_edges, resident_megabytes

CHANNELS, HEADS, WIDTH, FEATURES = 64, 8, 8, 16
ONE_HOP = ["TransformerConv", "GATv2Conv"]
WORKLOADS = [(100_000, 10, ONE_HOP), (100_000, 50, ONE_HOP), (10_000, 10, ["dense", *ONE_HOP])]


class DenseAttention(torch.nn.Module):
    """The reference layer as the paper's code computes it, with N × N scores and mask."""

    def __init__(self):
        super().__init__()
        self.lin = torch.nn.ModuleList(torch.nn.Linear(CHANNELS, CHANNELS) for _ in range(4))

    def forward(self, x, mask):
        q, k, v = (lin(x).view(-1, HEADS, WIDTH).transpose(0, 1) for lin in self.lin[:3])
        scores = (q * WIDTH**-0.5 @ k.mT).exp() * mask
        out = scores @ v / scores.sum(2, keepdim=True)
        return out.transpose(0, 1).flatten(1) + self.lin[3](x)


def reference_layer():
    kernel = gkat.kernels.RandomWalk(steps=3, walks=8, seed=0)
    features = gkat.features.Favor(WIDTH, FEATURES, seed=0)
    return gkat.nn.GKATConv(CHANNELS, WIDTH, HEADS, kernel=kernel, features=features)


def build(name, edge_index, nodes):
    """A layer, and the prepared structure that it takes beside x."""
    if name in ONE_HOP:
        layer = TransformerConv if name == "TransformerConv" else GATv2Conv
        return layer(CHANNELS, WIDTH, HEADS), edge_index
    layer, graph = reference_layer(), gkat.Graph(edge_index, nodes)
    mask = layer.kernel(graph)
    return (DenseAttention(), mask.to_dense()) if name == "dense" else (layer, graph)


def measure(name, nodes, degree, repeats):
    def step(layer, x, structure):
        layer.zero_grad()
        x.grad = None
        layer(x, structure).square().mean().backward()

    torch.manual_seed(0)
    layer, structure = build(name, random_edges(100, 4), 100)
    step(layer, torch.randn(100, CHANNELS, requires_grad=True), structure)  # compiles
    edge_index, x = random_edges(nodes, degree), torch.randn(nodes, CHANNELS, requires_grad=True)
    before = resident_megabytes()
    start = time.perf_counter()
    layer, structure = build(name, edge_index, nodes)
    prepare, seconds = time.perf_counter() - start, []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        step(layer, x, structure)
        seconds.append(time.perf_counter() - start)
    return {
        "seconds": statistics.median(seconds[1:]),
        "megabytes": peak_megabytes() - before,
        "prepare": prepare,
    }


def in_new_process(name, nodes, degree, repeats):
    options = [f"--only={name}", f"--nodes={nodes}", f"--degree={degree}", f"--repeats={repeats}"]
    command = [sys.executable, "-m", "benchmarks.speed", *options]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, help="time one workload, not the whole table")
    parser.add_argument("--degree", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only, options.nodes, options.degree, options.repeats)))
        return

    print(machine(), end="\n\n")
    header = "nodes", "degree", "layer", "seconds", "MB", "time ÷ ours", "mask, seconds"
    print(markdown(header))
    workloads = [(options.nodes, options.degree, ONE_HOP)] if options.nodes else WORKLOADS
    for nodes, degree, peers in workloads:
        for name in ("GKATConv", *peers):
            found = in_new_process(name, nodes, degree, options.repeats)
            if name == "GKATConv":
                ours = found
            figures = (
                f"{found['seconds']:.3f}",
                f"{found['megabytes']:,.0f}",
                f"{found['seconds'] / ours['seconds']:.1f}",
                f"{found['prepare']:.3f}" if found is ours else "",
            )
            print(markdown((f"{nodes:,}", degree, name, *figures), rule=False), flush=True)


if __name__ == "__main__":
    main()
