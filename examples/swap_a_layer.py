"""A PyG model with one layer swapped, on a task that two hops cannot solve.

A node's class is whether a marked node lies within four hops. Needs torch-geometric.
"""

import networkx as nx
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.utils import from_networkx

import gkat


class Net(torch.nn.Module):
    def __init__(self, first_layer):
        super().__init__()
        self.first, self.second = first_layer, GCNConv(32, 2)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def marked_graph(seed):
    graph = nx.watts_strogatz_graph(1000, 2, 0.2, seed=seed)
    marked = torch.randperm(1000, generator=torch.Generator().manual_seed(seed))[:60]
    near = list(nx.multi_source_dijkstra_path_length(graph, set(marked.tolist()), cutoff=4))
    x = torch.zeros(1000, 1).index_fill(0, marked, 1.0)
    y = torch.zeros(1000, dtype=torch.long).index_fill(0, torch.tensor(near), 1)
    return Data(x, from_networkx(graph).edge_index, y=y)


def accuracy(model):
    """Train on one graph, and score on another."""
    train, test = marked_graph(0), marked_graph(1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(150):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(train.x, train.edge_index), train.y).backward()
        optimizer.step()
    return (model.eval()(test.x, test.edge_index).argmax(1) == test.y).float().mean().item()


torch.manual_seed(0)
before = accuracy(Net(GATConv(1, 8, heads=4)))
after = accuracy(Net(gkat.nn.GKATConv(1, 8, heads=4)))  # the only change
print(f"GATConv {before:.3f}, GKATConv {after:.3f}")
