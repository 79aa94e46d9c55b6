"""The peers for nodes, each called as `network(x, adjacency)`. `x` is a tensor or `Sparse`."""

import torch
import torch_geometric.nn as pyg
from torch import nn

from benchmarks.accuracy.convolutions import CONVOLUTIONS, GAT, GCN, linear
from benchmarks.accuracy.sparse import Sparse
from gkat.nn.dropout import dropout

NORMS = {None: nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class Embedding(nn.Linear):
    def __init__(self, inputs, peer):
        super().__init__(inputs, peer.channels)
        self.chance = peer.input_dropout

    def forward(self, x):
        if isinstance(x, Sparse):
            return x.times(self.weight.T, dropout(x.values, self.chance, self.training)) + self.bias
        return super().forward(dropout(x, self.chance, self.training))


class Stack(nn.Module):
    """The layer of Luo et al.: a convolution plus a linear residual, a norm, ReLU and dropout."""

    def __init__(self, convolution, sizes, peer):
        super().__init__()
        self.chance = peer.dropout
        self.convs = nn.ModuleList(convolution(size, peer.channels) for size in sizes)
        self.skips = nn.ModuleList(nn.Linear(s, peer.channels) for s in sizes if peer.residual)
        self.norms = nn.ModuleList(NORMS[peer.norm](peer.channels) for _ in sizes)

    def forward(self, x, adjacency):
        for i, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            y = conv(x, adjacency)
            if self.skips:
                y = y + linear(self.skips[i], x)
            x = dropout(norm(y).relu(), self.chance, self.training)
        return x


class MessagePassing(nn.Module):
    def __init__(self, inputs, outputs, peer):
        super().__init__()
        self.embed = Embedding(inputs, peer) if peer.embed else None
        sizes = [peer.channels if peer.embed else inputs] + [peer.channels] * (peer.layers - 1)
        self.stack = Stack(CONVOLUTIONS[peer.name], sizes, peer)
        self.head = nn.Linear(peer.channels, outputs)

    def forward(self, x, adjacency):
        if self.embed is not None:
            x = dropout(self.embed(x), self.stack.chance, self.training)
        return self.head(self.stack(x, adjacency))


class SGFormer(nn.Module):
    """PyG's attention branch beside a plain GCN, with no norms: the authors' model at this size.

    PyG's own graph branch is the one that they use for large graphs with many labels.
    """

    def __init__(self, inputs, outputs, peer):
        super().__init__()
        width, self.graph_weight = peer.channels, peer.graph_weight
        whole = pyg.SGFormer(width, width, outputs, 1, trans_dropout=peer.attention_dropout)
        branch, self.head = whole.trans_conv, whole.fc
        # Its first layer moves outside, where it can take sparse features.
        branch.fcs[0] = nn.Identity()
        branch.bns = nn.ModuleList(nn.Identity() for _ in branch.bns)
        self.attention = nn.ModuleList([Embedding(inputs, peer), branch])
        *sizes, last = [inputs] + [width] * (peer.layers - 1)
        self.stack, self.last = Stack(GCN, sizes, peer), GCN(last, width)

    def forward(self, x, adjacency):
        embed, branch = self.attention
        attended = branch(embed(x), _one_graph(x))
        local = self.last(self.stack(x, adjacency), adjacency)
        return self.head(attended.lerp(local, self.graph_weight))


class Polynormer(nn.Module):
    """PyG's model behind an input layer and with GAT as its local attention, as the authors'."""

    def __init__(self, inputs, outputs, peer):
        super().__init__()
        width, chance = peer.channels, peer.dropout
        self.embed = Embedding(inputs, peer)
        sizes = width, width, outputs, peer.layers, peer.global_layers
        dropouts = {"in_dropout": chance, "dropout": chance, "global_dropout": chance}
        self.model = pyg.Polynormer(*sizes, beta=peer.beta, qk_shared=True, **dropouts)
        self.model.local_convs = nn.ModuleList(GAT(width, width) for _ in range(peer.layers))

    def use_global(self, on):
        self.model._global = on

    def forward(self, x, adjacency):
        return self.model(self.embed(x), adjacency, _one_graph(x))


def _one_graph(x):
    return torch.zeros(x.shape[0], dtype=torch.int64)


NETWORKS = dict.fromkeys(CONVOLUTIONS, MessagePassing)
NETWORKS |= {"sgformer": SGFormer, "polynormer": Polynormer}
