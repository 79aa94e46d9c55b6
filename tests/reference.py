"""The dense formula in float64, and small graphs, for the other tests."""

import scipy.sparse.csgraph
import torch

import gkat


def formula(q, k, v, t, features=None, own=None):
    """Masked attention, written out. It works on logarithms, so any magnitude is fine."""
    q, k, v, t = (x.double() for x in (q, k, v, t))
    if features is None:
        logits = torch.einsum("ihd,jhd->hij", q, k) / q.shape[2] ** 0.5
    elif isinstance(features, gkat.features.Favor):
        y, z, w = q / q.shape[2] ** 0.25, k / k.shape[2] ** 0.25, features.projection.double()
        a, b = (x @ w.T - x.square().sum(2, keepdim=True) / 2 for x in (y, z))
        logits = (a[:, None] + b).logsumexp(3).permute(2, 0, 1)
    else:
        kernel = torch.einsum("ihm,jhm->hij", features(q), features(k))
        logits, t = kernel.masked_fill(kernel == 0, 1).log(), t * (kernel != 0)
    logits = logits.masked_fill(t == 0, -1e300)
    scores = (logits - logits.detach().amax(2, keepdim=True)).exp() * t
    total = scores.abs().sum(2, keepdim=True)
    out = scores / total.masked_fill(total == 0, 1) @ v.transpose(0, 1)
    own = v if own is None else v[own]
    return torch.where(total == 0, own.transpose(0, 1), out).transpose(0, 1)


def error(found, wanted, floor=1e-3):
    """The largest error, relative to the largest entry."""
    assert found.shape == wanted.shape
    if wanted.numel() == 0:
        return 0.0
    return ((found.double() - wanted).abs().max() / wanted.abs().max().clamp(min=floor)).item()


def with_gradients(out, inputs):
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(9))
    options = {"retain_graph": True, "allow_unused": True, "materialize_grads": True}
    return [out, *torch.autograd.grad(out, inputs, upstream.to(out), **options)]


def assert_matches(found, wanted, inputs, tolerance, floor=1e-3):
    """Equal values and gradients. A `floor` of 1 is for gradients that cancel to about zero."""
    pairs = zip(with_gradients(found, inputs), with_gradients(wanted, inputs), strict=True)
    errors = [error(one, other, floor) for one, other in pairs]
    assert all(size < tolerance for size in errors), errors


def qkv(nodes, heads=3, d=5, e=7, dtype=torch.float32, scale=1.0, seed=0):
    generator = torch.Generator().manual_seed(seed)
    drawn = [torch.randn(nodes, heads, width, generator=generator) for width in (d, d, e)]
    return [
        (x * s).to(dtype).requires_grad_() for x, s in zip(drawn, (scale, scale, 1), strict=True)
    ]


def random_graph(nodes, edges, seed=0, dtype=torch.float32):
    """Directed and weighted, with repeated edges and self-loops as they fall."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(max(nodes, 1), (2, edges), generator=generator)
    return gkat.Graph(edge_index, nodes, (torch.rand(edges, generator=generator) + 0.1).to(dtype))


def random_forest(nodes, edges, seed=0, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    child = torch.arange(1, 1 + max(0, min(edges, nodes - 3)))
    parent = (torch.rand(len(child), generator=generator) * child).long()
    edge_index = torch.randperm(nodes, generator=generator)[torch.stack([child, parent])]
    return gkat.Graph(edge_index, nodes, torch.ones(len(child), dtype=dtype))


def undirected(pairs, nodes, dtype=torch.float32):
    edges = torch.as_tensor(pairs).T
    edges = torch.cat([edges, edges.flip(0)], 1)
    return gkat.Graph(edges, nodes, torch.ones(edges.shape[1], dtype=dtype))


def star(leaves):
    outer = torch.arange(1, leaves + 1)
    return undirected(torch.stack([torch.zeros_like(outer), outer], 1), leaves + 1)


def joined(*graphs):
    sizes = torch.tensor([graph.num_nodes for graph in graphs])
    starts = sizes.cumsum(0) - sizes
    return gkat.Graph(
        torch.cat([g.edge_index + start for g, start in zip(graphs, starts, strict=True)], 1),
        int(sizes.sum()),
        torch.cat([graph.weights() for graph in graphs]),
        torch.repeat_interleave(sizes),
        len(graphs),
    )


def dense_adjacency(graph):
    blank = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=torch.float64)
    return blank.index_put(tuple(graph.edge_index.flip(0)), graph.weights().double(), True)


def dense_transition(graph):
    a = dense_adjacency(graph)
    return a / a.sum(1, keepdim=True).clamp(min=1e-300)


def dense_w(graph):
    a = dense_adjacency(graph)
    a = (a + a.T) / 2
    scale = a.sum(1).clamp(min=1e-300).rsqrt()
    return scale[:, None] * a * scale


def hops(graph, directed=True):
    """dist[i, j], the hops from j to i, by scipy."""
    a = dense_adjacency(graph).numpy()
    return torch.tensor(scipy.sparse.csgraph.shortest_path(a, directed=directed, unweighted=True))
