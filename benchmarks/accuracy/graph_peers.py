"""The peers for whole graphs, each called as `network(x, graph, edge_attr)`."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import nn
from torch_geometric.nn import GINConv, GINEConv, GPSConv, global_add_pool

WALK_STEPS = 20
WALK_CHANNELS = 16
HEADS = 4


class Readout(nn.Sequential):
    """A sum over nodes, scaled by a constant so that it starts near unit size, then an MLP."""

    def __init__(self, inputs, outputs, peer, mean_size):
        hidden = nn.Linear(inputs, peer.channels), nn.ReLU(), nn.Dropout(peer.dropout)
        super().__init__(*hidden, nn.Linear(peer.channels, outputs))
        self.mean_size = mean_size

    def forward(self, x, graph):
        return super().forward(global_add_pool(x, graph.batch, graph.num_graphs) / self.mean_size)


class GIN(nn.Module):
    """The readout sees the input and every layer. Edge features make the layers GINE."""

    def __init__(self, inputs, edge_inputs, outputs, peer, mean_size):
        super().__init__()
        width, self.residual = peer.channels, peer.residual

        def mlp(size):
            first = nn.Linear(size, width), nn.BatchNorm1d(width), nn.ReLU()
            return nn.Sequential(*first, nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU())

        self.embed = mlp(inputs)
        self.convs = nn.ModuleList(_gin(mlp(width), edge_inputs) for _ in range(peer.layers))
        self.readout = Readout(width * (peer.layers + 1), outputs, peer, mean_size)

    def forward(self, x, graph, edge_attr):
        layers = [x := self.embed(x)]
        for conv in self.convs:
            y = conv(x, graph.edge_index, **_edges(edge_attr))
            layers.append(x := x + y if self.residual else y)
        return self.readout(torch.cat(layers, 1), graph)


class GroupedAttention(nn.MultiheadAttention):
    """The same self-attention, run on graphs of like size together: a batch is mostly padding."""

    def forward(self, query, key, value, key_padding_mask, need_weights):
        sizes, out = (~key_padding_mask).sum(1), torch.zeros_like(query)
        groups = sizes.log2().ceil()
        for group in groups.unique():
            own = groups == group
            part = own, slice(int(sizes[own].max()))
            x = query[part]
            out[part] = super().forward(x, x, x, key_padding_mask[part], need_weights)[0]
        return out, None


class GPS(nn.Module):
    """GIN beside full attention. The last columns of `x` are `return_probabilities`."""

    def __init__(self, inputs, edge_inputs, outputs, peer, mean_size):
        super().__init__()
        width = peer.channels

        def layer():
            mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            conv = GPSConv(width, _gin(mlp, edge_inputs), HEADS, peer.dropout)
            conv.attn = GroupedAttention(width, HEADS, peer.attention_dropout, batch_first=True)
            return conv

        self.embed = nn.Linear(inputs - WALK_STEPS, width - WALK_CHANNELS)
        self.walks = nn.Sequential(nn.BatchNorm1d(WALK_STEPS), nn.Linear(WALK_STEPS, WALK_CHANNELS))
        self.convs = nn.ModuleList(layer() for _ in range(peer.layers))
        self.readout = Readout(width, outputs, peer, mean_size)

    def forward(self, x, graph, edge_attr):
        x = torch.cat([self.embed(x[:, :-WALK_STEPS]), self.walks(x[:, -WALK_STEPS:])], 1)
        for conv in self.convs:
            x = conv(x, graph.edge_index, graph.batch, **_edges(edge_attr))
        return self.readout(x, graph)


def return_probabilities(edge_index, batch):
    """[N, WALK_STEPS]: the chance that a random walk is back at its start after each step."""
    nodes = len(batch)
    adjacency = csr_array((np.ones(edge_index.shape[1]), tuple(edge_index)), (nodes, nodes))
    step = diags_array(1 / adjacency.sum(axis=1).clip(1)) @ adjacency
    chances = np.zeros((nodes, WALK_STEPS), np.float32)
    for start, size in zip(
        *np.unique(batch, return_index=True, return_counts=True)[1:], strict=True
    ):
        own = slice(start, start + size)
        block, walked = step[own, own], np.eye(size)
        for i in range(WALK_STEPS):
            walked = block @ walked
            chances[own, i] = walked.diagonal()
    return chances


def _gin(mlp, edge_inputs):
    if edge_inputs:
        return GINEConv(mlp, train_eps=True, edge_dim=edge_inputs)
    return GINConv(mlp, train_eps=True)


def _edges(edge_attr):
    return {} if edge_attr is None else {"edge_attr": edge_attr}


NETWORKS = {"gin": GIN, "gps": GPS}
