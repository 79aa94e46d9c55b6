"""The layers that are timed. Each maker gives a layer and what it takes beside x, prepared."""

import warnings

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

import gkat
from gkat.nn.block import Block
from gkat.nn.hops import edges_of
from gkat.nn.subgraph import Neighbourhood

FEATURES = 16
BLOCK_HEADS = 4


def pyg():
    import torch_geometric.nn  # takes seconds, so only where it is timed

    return torch_geometric.nn


def reference(edges, heads, width):
    kernel = gkat.kernels.RandomWalk(steps=3, walks=8, seed=0)
    features = gkat.features.Favor(width, FEATURES, seed=0)
    layer = gkat.nn.GKATConv(heads * width, width, heads, kernel=kernel, features=features)
    layer.kernel(graph := edges.graph())
    return layer, (graph,)


def default(edges, heads, width):
    """As it stands in a PyG model: no options, and a bare `edge_index` at every call."""
    return gkat.nn.GKATConv(heads * width, width, heads), (edges.index,)


def exact(edges, heads, width):
    kernel = gkat.kernels.Adjacency(self_loops=False)
    kernel(graph := edges.graph())
    return gkat.nn.GKATConv(heads * width, width, heads, kernel=kernel), (graph,)


def exact_walks(edges, heads, width):
    kernel = gkat.kernels.RandomWalk(steps=3, walks=8, seed=0)
    kernel(graph := edges.graph())
    return gkat.nn.GKATConv(heads * width, width, heads, kernel=kernel, features=None), (graph,)


def one_hop(name, compiled):
    def make(edges, heads, width):
        layer = getattr(pyg(), name)(heads * width, width, heads)
        if compiled:  # for this very shape, and whole: a failure must not leave eager mode timed
            layer.compile(dynamic=False, fullgraph=True)
        return layer, (edges.index,)

    return make


def gcn(edges, heads, width):
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor

    warnings.filterwarnings("ignore", "Sparse (CSR|invariant)")
    matrix = to_torch_csr_tensor(*gcn_norm(edges.index, num_nodes=edges.nodes), edges.nodes)
    return pyg().GCNConv(heads * width, heads * width, normalize=False), (matrix,)


def performer(edges, heads, width):
    return Unbatched(pyg().attention.PerformerAttention(heads * width, heads, width)), ()


class Unbatched(nn.Sequential):
    def forward(self, x):
        return super().forward(x[None])[0]


class DenseAttention(nn.Module):
    """The reference layer as the paper's code computes it, with N × N scores and mask."""

    def __init__(self, heads, width, fused):
        super().__init__()
        self.heads, self.width, self.fused = heads, width, fused
        self.lin = nn.ModuleList(nn.Linear(heads * width, heads * width) for _ in range(4))

    def forward(self, x, mask):
        q, k, v = (lin(x).view(-1, self.heads, self.width).transpose(0, 1) for lin in self.lin[:3])
        if self.fused:  # torch's own kernel stores the mask but no scores
            out = scaled_dot_product_attention(q[None], k[None], v[None], mask)[0]
        else:
            scores = (q * self.width**-0.5 @ k.mT).exp() * mask
            out = scores @ v / scores.sum(2, keepdim=True)
        return out.transpose(0, 1).flatten(1) + self.lin[3](x)


def dense(fused):
    def make(edges, heads, width):
        layer, (graph,) = reference(edges, heads, width)
        mask = layer.kernel(graph).to_dense()
        return DenseAttention(heads, width, fused), (mask.log() if fused else mask,)

    return make


def block(edges, heads, width):
    """An attending block of the gkat network, with the walks that `gkat train` gives it."""
    graph = edges.graph()
    walks = {"steps": 4, "walks": None} if graph.num_pairs <= 256 * graph.num_nodes else {}
    kernel = gkat.kernels.LearnedWalk(BLOCK_HEADS, sides="query", **walks)
    return Block(heads * width, BLOCK_HEADS, kernel, 0.0, 0, False), (_around(graph),)


def _around(graph):
    return Neighbourhood([edges_of(graph)], graph)


def fresh_block(edges, heads, width):
    return NewGraph(block(edges, heads, width)[0]), (edges,)


class NewGraph(nn.Sequential):
    """As in training, where no batch comes twice: every step prepares its mask."""

    def forward(self, x, edges):
        return self[0](x, _around(edges.graph()))


def gps(edges, heads, width):
    size = heads * width
    local = pyg().GINConv(nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size)))
    batch = edges.index.new_zeros(edges.nodes) if edges.batch is None else edges.batch
    return pyg().GPSConv(size, local, BLOCK_HEADS), (edges.index, batch)


ONE_HOP = {
    f"{'compiled ' * compiled}{name}": one_hop(name, compiled)
    for name in ("TransformerConv", "GATv2Conv")
    for compiled in (False, True)
}
LAYERS = {
    **ONE_HOP,
    "GKATConv": reference,
    "default GKATConv": default,
    "exact softmax": exact,
    "exact softmax under walks": exact_walks,
    "block": block,
    "block and mask": fresh_block,
    "GPSConv": gps,
    "dense": dense(fused=False),
    "fused dense": dense(fused=True),
    "GCNConv, CSR": gcn,
    "Performer, no mask": performer,
}


def attention_alone(edges, heads, width):
    """The fused kernel with nothing around it, and the FLOPs of its seven products.

    Forward builds `[S, z]` and applies it; backward builds it again and `[∂S, ∂z]`, and applies
    them three times. The feature map and the exponentials are timed but not counted.
    """
    layer, (graph,) = reference(edges, heads, width)
    mask, shape = layer.kernel(graph), (edges.nodes, heads, width)
    q, k, v, grad = (torch.randn(shape, device=graph.device).requires_grad_() for _ in range(4))

    def step():
        torch.autograd.grad(gkat.attention(q, k, v, mask, layer.features), (q, k, v), grad.detach())

    return step, len(mask.factors()[0].weight) * heads * 7 * 2 * FEATURES * (width + 1)
