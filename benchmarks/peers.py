"""PyG's message-passing layers in the frame of the paper's model."""

import torch
from torch import nn
from torch_geometric.nn import ChebConv, GATConv, GCNConv, global_mean_pool

HEADS = 4
LAYERS = {
    "GAT": lambda inputs, width: GATConv(inputs, width // HEADS, HEADS),
    "GCN": GCNConv,
    "ChebConv": lambda inputs, width: ChebConv(inputs, width, K=3),
}


class Peer(nn.Module):
    """Layers with ELU after each, mean pooling and a linear head."""

    def __init__(self, name, inputs, outputs, layers, width):
        super().__init__()
        sizes = [inputs] + [width] * (layers - 1)
        self.convs = nn.ModuleList(LAYERS[name](size, width) for size in sizes)
        self.head = nn.Linear(width, outputs)

    def forward(self, x, graph, edge_attr=None):
        for conv in self.convs:
            x = torch.nn.functional.elu(conv(x, graph.edge_index))
        return self.head(global_mean_pool(x, graph.batch, graph.num_graphs))


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def matched_width(name, inputs, outputs, layers, size):
    """The width at which a peer has about `size` parameters."""

    def gap(width):
        return abs(parameters(Peer(name, inputs, outputs, layers, width)) - size)

    with torch.random.fork_rng():
        return min(range(HEADS, 129, HEADS), key=gap)
