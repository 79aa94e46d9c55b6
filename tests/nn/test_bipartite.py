"""The layer on a pair of tensors, against the dense formula."""

import pytest
import torch

import gkat
from gkat import kernels
from gkat.nn import GKATConv
from tests.reference import assert_matches, dense_transition, error, formula

SOURCES, TARGETS = 7, 5
# A forest, for the sake of `Tree`. Source 6 and target 4 have no edge.
EDGES = torch.tensor([[0, 1, 1, 2, 3, 3, 4, 5, 1], [0, 0, 1, 1, 1, 2, 3, 3, 0]])
KERNELS = [
    kernels.RandomWalk,
    lambda: kernels.RandomWalk(anchors=4),
    lambda: kernels.LearnedWalk(2),
    lambda: kernels.LearnedWalk(2, sides="query"),
    lambda: kernels.MultiScale(2, smallest=2),
    lambda: kernels.ShortestPath(2),
    lambda: kernels.Diffusion(walks=4),
    kernels.Adjacency,
    kernels.Laplacian,
    kernels.Complete,
    kernels.Diffusion,
    kernels.Tree,
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pair(dtype=torch.float32):
    sizes = (SOURCES, 5), (TARGETS, 3)
    return tuple(torch.randn(size, dtype=dtype, requires_grad=True) for size in sizes)


def to_and_fro(weight):
    there = EDGES + torch.tensor([[0], [SOURCES]])
    return gkat.Graph(torch.cat([there, there.flip(0)], 1), SOURCES + TARGETS, weight.repeat(2))


def dense(conv, x, t):
    q = conv.lin_query(x[1]).view(TARGETS, 2, 4)
    k, v = (lin(x[0]).view(SOURCES, 2, 4) for lin in (conv.lin_key, conv.lin_value))
    t = t[..., SOURCES:, :SOURCES].double().expand(2, -1, -1)
    out = formula(q, k, v, t, conv.features, own=torch.zeros(TARGETS, dtype=torch.int64))
    return (out * t.any(2).T[..., None]).flatten(1) + conv.lin_root(x[1])


@pytest.mark.parametrize("features", [None, gkat.features.Favor(4, seed=0)], ids=["exact", "favor"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_target_attends_to_the_sources_under_the_mask(kernel, features):
    conv, x = GKATConv((5, 3), 4, 2, kernel=kernel(), features=features).eval(), pair()
    weight = torch.rand(9) + 0.1
    wanted = dense(conv, x, conv.kernel(to_and_fro(weight)).to_dense())
    out, (pairs, weights) = conv(x, EDGES, None, weight, return_attention_weights=True)
    assert_matches(out, wanted, [*x, *conv.kernel.parameters()], 3e-5, floor=1)
    sent = weights[..., None] * conv.lin_value(x[0]).view(-1, 2, 4)[pairs[0]]
    assert error(conv.lin_root(x[1]).index_add(0, pairs[1], sent.flatten(1)), wanted) < 3e-5
    assert torch.equal(pairs[:, :9], EDGES)


def test_exact_walks_go_to_and_fro_and_edge_features_come_from_the_sources():
    kernel = kernels.RandomWalk(walks=None, alpha=0)
    conv, x = GKATConv((5, 3), 4, 2, edge_dim=2, kernel=kernel).double(), pair(torch.float64)
    weight, attr = torch.rand(9).double(), torch.randn(9, 2).double().requires_grad_()
    p = dense_transition(to_and_fro(weight))
    psi = sum(p.matrix_power(step) for step in range(4))
    into = (torch.arange(TARGETS)[:, None] == EDGES[1]) * weight
    sent = (conv.lin_value(x[0])[EDGES[0]] + conv.lin_edge(attr)).relu()
    wanted = dense(conv, x, psi @ psi.T) + into / into.sum(1, keepdim=True).clamp(min=1e-9) @ sent
    assert_matches(conv(x, EDGES, attr, weight), wanted, [*x, attr], 1e-10)


@pytest.mark.parametrize("kernel", [kernels.RandomWalk, kernels.Complete])
def test_a_batch_gives_each_graph_its_own_output(kernel):
    conv, one, other = GKATConv((5, 3), 4, 2, kernel=kernel()), pair(), pair()
    x = tuple(torch.cat(parts) for parts in zip(one, other, strict=True))
    edges = torch.cat([EDGES, EDGES + torch.tensor([[SOURCES], [TARGETS]])], 1)
    batch = tuple(torch.arange(2).repeat_interleave(size) for size in (SOURCES, TARGETS))
    wanted = torch.cat([conv(one, EDGES), conv(other, EDGES)])
    assert error(conv(x, edges, batch=batch), wanted) < 1e-6


def test_a_targets_weights_are_numbered_as_the_edges_are():
    conv, x = GKATConv((5, 3), 4, 2), pair()
    pairs, weights = conv.attention_weights(x, EDGES, nodes=[3, 4])
    assert pairs.tolist() == [[4, 5], [3, 3]]
    assert error(weights.sum(0), torch.ones(2)) < 1e-6


def sparse(*shape):
    return torch.ones(shape).to_sparse()


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda c, x: c(x[::-1], EDGES), ValueError, r"x\[0\] must have shape \[N, 5\]"),
        (lambda c, x: c(x[0], EDGES), ValueError, r"x\[1\] must have shape \[N, 3\]"),
        (lambda c, x: c((x[0], None), EDGES), TypeError, r"x\[1\] must be a tensor"),
        (lambda c, x: c((x[0][:5], x[1]), EDGES), ValueError, "the sources, holds the index 5"),
        (lambda c, x: c(x, EDGES.flip(0)), ValueError, "the targets, holds the index 5"),
        (lambda c, x: c(x, EDGES.float()), TypeError, "integer dtype"),
        (lambda c, x: c(x, EDGES, None, torch.ones(4)), ValueError, r"shape \[9\]"),
        (lambda c, x: c(x, EDGES, batch=EDGES[0]), ValueError, "batch must be a pair"),
        (lambda c, x: c(x, gkat.Graph(EDGES, 7)), ValueError, "needs edge_index"),
        (lambda c, x: c(x, sparse(7, 5)), ValueError, "a row for each of the 5 targets"),
        (lambda c, x: c.attention_weights(x, EDGES, nodes=[-1]), ValueError, "negative"),
        (lambda c, x: GKATConv(-1, 4, kernel=kernels.Grid(12))(x, EDGES), ValueError, "Grid"),
        (lambda c, x: GKATConv(-1, 4, kernel=kernels.TemporalWalk())(x, EDGES), ValueError, "time"),
        (lambda c, x: GKATConv(4, 4, aggr="max"), ValueError, "aggr must be 'add'"),
    ],
)
def test_bad_input_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call(GKATConv((5, 3), 4), pair())
