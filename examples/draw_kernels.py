"""Draw what each kernel lets one cell of a maze attend to: `python draw_kernels.py [FILE]`."""

import sys

import networkx as nx
import torch

import gkat
from gkat import kernels

SIDE = 11
cells = nx.convert_node_labels_to_integers(nx.grid_2d_graph(SIDE, SIDE))
maze = nx.random_spanning_tree(cells, seed=5)
graph = gkat.Graph(torch.tensor(list(maze.to_directed().edges)).T, SIDE * SIDE)
positions = [(cell % SIDE, -(cell // SIDE)) for cell in range(SIDE * SIDE)]

shown = {
    "Adjacency()": kernels.Adjacency(),
    "Laplacian()": kernels.Laplacian(),
    "RandomWalk()": kernels.RandomWalk(seed=0),
    "LearnedWalk(steps=5), untrained": kernels.LearnedWalk(steps=5, walks=None),
    "MultiScale(), untrained": kernels.MultiScale(seed=0).eval(),
    "PStepWalk()": kernels.PStepWalk(),
    "Diffusion(t=3)": kernels.Diffusion(t=3),
    "RegularizedLaplacian(s=0.9)": kernels.RegularizedLaplacian(s=0.9),
    "ShortestPath(radius=5), untrained": kernels.ShortestPath(radius=5),
    "Tree()": kernels.Tree(),
    "Grid((11, 11)), untrained": kernels.Grid((SIDE, SIDE)),
    "Complete()": kernels.Complete(),
}
path = sys.argv[1] if len(sys.argv) > 1 else "kernels.png"
gkat.plot_kernels(graph, 59, shown, positions=positions, path=path)
print(f"Saved {path}")
