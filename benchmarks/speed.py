"""Time the reference layer beside its peers, forward plus backward, in one run.

    python -m benchmarks.speed [--nodes N --degree D] [--repeats R]

Each layer runs in a process of its own, so that its peak memory is its own.
"""

import argparse

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch_geometric.nn import GATv2Conv, TransformerConv

import gkat
from benchmarks.common import in_new_process, machine, markdown, random_edges, time_layer

CHANNELS, HEADS, WIDTH, FEATURES = 64, 8, 8, 16
ONE_HOP = ["TransformerConv", "GATv2Conv"]
WORKLOADS = [
    (100_000, 10, ONE_HOP),
    (100_000, 50, ONE_HOP),
    (10_000, 10, ["dense", "dense, fused"]),
]


class DenseAttention(torch.nn.Module):
    """The reference layer as the paper's code computes it, with N × N scores and mask."""

    def __init__(self, fused):
        super().__init__()
        self.fused = fused
        self.lin = torch.nn.ModuleList(torch.nn.Linear(CHANNELS, CHANNELS) for _ in range(4))

    def forward(self, x, mask):
        q, k, v = (lin(x).view(-1, HEADS, WIDTH).transpose(0, 1) for lin in self.lin[:3])
        if self.fused:  # torch's own kernel stores the mask but no scores
            out = scaled_dot_product_attention(q[None], k[None], v[None], mask)[0]
        else:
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
    if name == "dense":
        return DenseAttention(fused=False), mask.to_dense()
    if name == "dense, fused":
        return DenseAttention(fused=True), mask.to_dense().log()
    return layer, graph


def measure(name, nodes, degree, repeats):
    def workload(size):
        edge_index = random_edges(size, degree)
        return lambda: build(name, edge_index, size)

    return time_layer(workload, nodes, CHANNELS, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, help="time one workload, not the whole table")
    parser.add_argument("--degree", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    print(machine(), end="\n\n")
    header = "nodes", "degree", "layer", "seconds", "MB", "time ÷ ours", "mask, seconds"
    print(markdown(header))
    workloads = [(options.nodes, options.degree, ONE_HOP)] if options.nodes else WORKLOADS
    for nodes, degree, peers in workloads:
        for name in ("GKATConv", *peers):
            found = in_new_process(measure, name, nodes, degree, options.repeats)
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
