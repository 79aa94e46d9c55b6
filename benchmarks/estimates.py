"""How good the walk kernel's two estimates are on Cora: sampled walks, and anchor points.

python -m benchmarks.estimates --data FOLDER
"""

import torch

import gkat
from benchmarks.common import data_parser, markdown, mean_and_spread
from gkat.kernels import RandomWalk

SEEDS = range(3)
WALKS = 2, 4, 8, 32, 128
ANCHORS = 16, 64, 256, 1024


def gap(estimate, exact):
    return ((estimate - exact).norm() / exact.norm()).item()


def sampling_table(graph):
    exact = RandomWalk(walks=None)(graph).to_dense()
    print(markdown(("walks", "independent", "spread")))
    for walks in WALKS:
        cells = [
            mean_and_spread(
                [
                    gap(RandomWalk(walks=walks, seed=s, spread=spread)(graph).to_dense(), exact)
                    for s in SEEDS
                ]
            )
            for spread in (False, True)
        ]
        print(markdown((walks, *cells), rule=False), flush=True)


def anchor_table(graph, data):
    print(markdown(("anchors", "choice", "nodes that reach none, %", "test accuracy, %")))
    for anchors, choice in [
        *((n, c) for n in ANCHORS for c in ("random", "cover")),
        (None, "random"),
    ]:
        options = {"walks": None, "anchors": anchors, "anchor_choice": choice}
        masks = [RandomWalk(**options, seed=seed)(graph) for seed in SEEDS]
        ones = torch.ones(graph.num_nodes, 1, 1)
        empty = [(mask.matmul(ones) == 0).float().mean().item() for mask in masks]
        fits = [
            gkat.fit(data, model="paper", kernel_options=options, seed=seed, progress=False)
            for seed in SEEDS
        ]
        scores = [fit.metrics["test"]["accuracy"] for fit in fits]
        names = (anchors, choice) if anchors else ("all nodes", "")
        print(markdown((*names, *map(mean_and_spread, (empty, scores))), rule=False), flush=True)


def main():
    data = gkat.read(data_parser(__doc__).parse_args().data / "nodes" / "cora.npz")
    graph = gkat.Graph(torch.tensor(data.edge_index), data.num_nodes)
    sampling_table(graph)
    print()
    anchor_table(graph, data)


if __name__ == "__main__":
    main()
