"""Time and memory of a layer of 64 channels under each kernel, forward plus backward.

python -m benchmarks.kernels [--nodes N] [NAME ...]
"""

import argparse

import torch

import gkat
from benchmarks.common import in_new_process, machine, markdown, random_edges, time_layer
from gkat import kernels

CHANNELS, HEADS, DEGREE = 64, 8, 10
KERNELS = {
    "Adjacency()": kernels.Adjacency,
    "Laplacian()": kernels.Laplacian,
    "Complete()": kernels.Complete,
    "RandomWalk()": kernels.RandomWalk,
    "RandomWalk(anchors=512)": lambda: kernels.RandomWalk(anchors=512),
    "LearnedWalk(8)": lambda: kernels.LearnedWalk(HEADS),
    'LearnedWalk(8, sides="query")': lambda: kernels.LearnedWalk(HEADS, sides="query"),
    "MultiScale(8)": lambda: kernels.MultiScale(HEADS),
    "Diffusion()": kernels.Diffusion,
    "Diffusion(walks=8)": lambda: kernels.Diffusion(walks=8),
    "RegularizedLaplacian()": kernels.RegularizedLaplacian,
    "RegularizedLaplacian(walks=8)": lambda: kernels.RegularizedLaplacian(walks=8),
    "PStepWalk()": kernels.PStepWalk,
    "PStepWalk(walks=8)": lambda: kernels.PStepWalk(walks=8),
    "ShortestPath(8, radius=2)": lambda: kernels.ShortestPath(HEADS, radius=2),
    "Tree()": kernels.Tree,
    "Grid((400, 250), 8)": lambda: kernels.Grid((400, 250), HEADS),
}


def measure(name, nodes, repeats):
    def workload(size):
        edge_index = random_edges(size, DEGREE)
        if name == "Tree()":
            child = torch.arange(1, size)
            edge_index = torch.stack([child, (torch.rand(size - 1) * child).long()])

        def prepare():
            graph, kernel = gkat.Graph(edge_index, size), KERNELS[name]()
            kernel(graph)
            return gkat.nn.GKATConv(CHANNELS, CHANNELS // HEADS, HEADS, kernel=kernel), (graph,)

        return prepare

    return time_layer(workload, nodes, CHANNELS, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only the kernels whose names start so")
    parser.add_argument("--nodes", type=int, default=100_000, help="a multiple of 250")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    print(machine(), end="\n\n")
    print(markdown(("kernel", "seconds a step", "seconds for the mask", "peak of the process, MB")))
    for name in KERNELS:
        if name.startswith(tuple(options.names) or ""):
            found = in_new_process(measure, name, options.nodes, options.repeats)
            times = f"{found['seconds']:.2f}", f"{found['prepare']:.2f}"
            cells = f"`{name}`", *times, f"{found['process megabytes']:,.0f}"
            print(markdown(cells, rule=False), flush=True)


if __name__ == "__main__":
    main()
