"""The graphs that are timed."""

from typing import NamedTuple

import numpy as np
import torch

import gkat
from benchmarks.common import random_edges

FILES = {
    "DBLP": "large/com-dblp.ungraph.txt.gz",
    "tolokers": "nodes/tolokers.npz",
    "NCI1": "graphs/NCI1.zip",
    "DD": "graphs/DD.zip",
}


class Shape(NamedTuple):
    """ "random", "power law" or a key of FILES; with `graphs`, a batch of so many of its graphs."""

    name: str
    nodes: int = 0
    degree: int = 0
    graphs: int = 0

    def __str__(self):
        if self.name in FILES:
            return f"{self.graphs} {self.name} graphs" if self.graphs else self.name
        return f"{self.name}, {self.nodes:,} nodes, degree {self.degree}"


SPARSE, DENSE = Shape("random", 100_000, 10), Shape("random", 100_000, 50)
DBLP, TOLOKERS = Shape("DBLP"), Shape("tolokers")
SMALL, HUGE = Shape("random", 10_000, 10), Shape("random", 1_000_000, 10)


class Edges(NamedTuple):
    index: torch.Tensor
    nodes: int
    batch: torch.Tensor | None = None

    def to(self, device):
        batch = None if self.batch is None else self.batch.to(device)
        return Edges(self.index.to(device), self.nodes, batch)

    def graph(self):
        return gkat.Graph(self.index, self.nodes, batch=self.batch)


def load(shape, folder=None):
    if shape.name == "random":
        return Edges(random_edges(shape.nodes, shape.degree), shape.nodes)
    if shape.name == "power law":
        return Edges(power_law_edges(shape.nodes, shape.degree), shape.nodes)
    file = folder / FILES[shape.name]
    data = gkat.read(edges=file) if ".txt" in file.suffixes else gkat.read(file)
    if not shape.graphs:
        return Edges(torch.from_numpy(data.edge_index), data.num_nodes)
    chosen = np.random.default_rng(0).choice(data.num_rows, shape.graphs, replace=False)
    kept = np.isin(data.batch, chosen)
    index = (kept.cumsum() - 1)[data.edge_index[:, kept[data.edge_index[0]]]]
    batch = np.unique(data.batch[kept], return_inverse=True)[1]
    return Edges(torch.tensor(index), len(batch), torch.from_numpy(batch))


def power_law_edges(nodes, degree, exponent=2.1):
    """Chung and Lu's model, in a shuffled order."""
    rng = np.random.default_rng(0)
    chance = rng.permutation(np.arange(1.0, nodes + 1) ** (-1 / (exponent - 1)))
    pairs = torch.from_numpy(rng.choice(nodes, (2, nodes * degree // 2), p=chance / chance.sum()))
    return torch.cat([pairs, pairs.flip(0)], 1)
