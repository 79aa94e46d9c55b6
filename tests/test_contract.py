"""What every pair of graph kernel and feature map must do. A new one is one line below."""

from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch

import gkat
from gkat import features, kernels, masks
from gkat.functional import attention_weights
from gkat.kernels.relation_walk import Bundles, RelationWalk, TypedGraph
from tests.reference import (
    assert_matches,
    dense_adjacency,
    error,
    formula,
    joined,
    qkv,
    random_forest,
    random_graph,
)

HEADS, WIDTH = 3, 5


class Case(NamedTuple):
    make: Callable
    exact: bool = True  # so node order does not matter
    graph: Callable = random_graph


class Custom(kernels.Kernel):
    """A mask of the user's own, with a learned scale for each head."""

    def __init__(self, build):
        super().__init__()
        self.build, self.scale = build, torch.nn.Parameter(torch.ones(HEADS, 1, 1))

    def forward(self, graph):
        a = dense_adjacency(graph).to(graph.dtype)
        return self.build(graph, a + self.scale.abs() * (a @ a), a)


class Relations(RelationWalk):
    """An edge's route follows from its weight, so that it keeps it in any batch and order."""

    def forward(self, graph):
        route, edges = (97 * graph.weights()).long() % self.routes, torch.arange(graph.num_edges)
        edges = edges.to(graph.device)
        bundles = Bundles.of(graph, graph.edge_index, edges, route, self.routes)
        return super().forward(TypedGraph(graph, torch.zeros_like(graph.batch), bundles))


KERNELS = {
    "complete": Case(kernels.Complete),
    "adjacency": Case(kernels.Adjacency),
    "adjacency without loops": Case(lambda: kernels.Adjacency(self_loops=False)),
    "exact walk": Case(lambda: kernels.RandomWalk(2, 0.5, 0.5, 0.2, walks=None)),
    "sampled walk": Case(lambda: kernels.RandomWalk(stop=0.1), exact=False),
    "random anchors": Case(lambda: kernels.RandomWalk(anchors=3), exact=False),
    "covering anchors": Case(lambda: kernels.RandomWalk(anchors=3, anchor_choice="cover"), False),
    "laplacian": Case(kernels.Laplacian),
    "plain laplacian": Case(lambda: kernels.Laplacian(normalized=False)),
    "diffusion": Case(kernels.Diffusion),
    "diffusion features": Case(lambda: kernels.Diffusion(walks=8), exact=False),
    "regularised laplacian": Case(lambda: kernels.RegularizedLaplacian(0.3, 2)),
    "regularised features": Case(lambda: kernels.RegularizedLaplacian(walks=8), exact=False),
    "p-step": Case(lambda: kernels.PStepWalk(0.5, 3)),
    "p-step features": Case(lambda: kernels.PStepWalk(walks=8), exact=False),
    "learned walk": Case(lambda: kernels.LearnedWalk(HEADS, walks=None)),
    "learned shared walk": Case(kernels.LearnedWalk, exact=False),
    "learned query walk": Case(lambda: kernels.LearnedWalk(HEADS, sides="query"), exact=False),
    "learned key walk": Case(lambda: kernels.LearnedWalk(HEADS, sides="key", walks=None)),
    "multi-scale": Case(lambda: kernels.MultiScale(HEADS, smallest=3, eval_draws=2).eval(), False),
    "shared multi-scale": Case(lambda: kernels.MultiScale(weights="length").eval(), exact=False),
    "relation walk": Case(lambda: Relations(3, HEADS, steps=3)),
    "line": Case(lambda: kernels.Grid(12, HEADS), exact=False),
    "tree": Case(kernels.Tree, graph=random_forest),
    "shortest path": Case(lambda: kernels.ShortestPath(HEADS, max_distance=2)),
    "short path": Case(lambda: kernels.ShortestPath(radius=2)),
    "own function": Case(lambda: Custom(lambda g, t, a: masks.OperatorMask(g, t[0].matmul))),
    "own dense": Case(lambda: Custom(lambda g, t, a: masks.DenseMask(g, t - 3 * a.T))),
    "own sparse": Case(lambda: Custom(lambda g, t, a: masks.SparseMask(g, t - 3 * a.T))),
    "own vectors": Case(lambda: Custom(lambda g, t, a: masks.FactoredMask(g, t, a))),
}
FEATURES = {
    "softmax": lambda: None,
    "favor": lambda: features.Favor(WIDTH, 19, seed=1),
    "exp": features.Exp,
    "elu": features.Elu,
    "relu": lambda: features.Relu(WIDTH, 3, seed=1),  # so few that some rows have none
    "own function": lambda: lambda x: torch.cat([x.square(), x[..., :1].sigmoid()], -1),
}


@pytest.fixture(params=KERNELS)
def case(request):
    return KERNELS[request.param]


@pytest.fixture
def kernel(case):
    torch.manual_seed(0)
    made = case.make()
    with torch.no_grad():
        for parameter in made.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return made


@pytest.fixture(params=FEATURES)
def phi(request):
    return FEATURES[request.param]()


def batch_of(case, dtype=torch.float32):
    """Graphs of 17, 0, 1 and 9 nodes, sparse enough for rows with no entry."""
    sizes = (17, 25), (0, 0), (1, 0), (9, 7)
    return joined(*(case.graph(*size, seed, dtype) for seed, size in enumerate(sizes)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-9)])
def test_values_and_gradients_follow_the_formula(case, kernel, phi, dtype, tolerance):
    mask, inputs = kernel.to(dtype)(batch_of(case, dtype)), qkv(27, dtype=dtype)
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert out.dtype == dtype
    assert_matches(out, wanted, [*inputs, *kernel.parameters()], tolerance)


@pytest.mark.parametrize("name", ["softmax", "favor"])
def test_large_inputs_neither_overflow_nor_underflow(case, kernel, name):
    mask, inputs, phi = kernel(batch_of(case)), qkv(27, scale=30), FEATURES[name]()
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert_matches(out, wanted, inputs, 2e-3, 1)  # logits near 3,000 are only good to 2e-4


@pytest.fixture
def others():
    """The nodes of the other graph in a batch."""
    return 140


def test_a_graph_is_unmoved_by_its_batch(case, kernel, phi, others):
    small, large = case.graph(5, 8, 1), case.graph(others, 15 * others // 7, 2)
    alone, other = qkv(5), qkv(others, scale=1000, seed=1)
    inputs = [torch.cat(pair) for pair in zip(other, alone, strict=True)]
    out = gkat.attention(*inputs, kernel(joined(large, small)), phi)[others:]
    assert_matches(out, gkat.attention(*alone, kernel(small), phi), alone, 1e-5)
    assert not any(gradient.any() for gradient in torch.autograd.grad(out.sum(), other))


def test_an_empty_row_returns_its_own_value(case, kernel, phi):
    for nodes in (0, 1, 4):
        mask, (q, k, v) = kernel(case.graph(nodes, 0)), qkv(nodes)
        out = gkat.attention(q, k, v, mask, phi)
        assert_matches(
            out, formula(q, k, v, mask.to_dense(), phi) if nodes else v, [q, k, v], 1e-5, 1
        )
        empty = (mask.to_dense() == 0).all(-1).expand(HEADS, nodes).T
        assert torch.equal(out[empty], v[empty])


def test_node_order_does_not_matter(case, kernel, phi):
    if not case.exact:
        pytest.skip("this kernel draws at random, or takes positions from the order")
    graph, inputs, order = batch_of(case), qkv(27), torch.randperm(27)
    edges = order.argsort()[graph.edge_index]
    shuffled = gkat.Graph(edges, 27, graph.edge_weight, graph.batch[order])
    out = gkat.attention(*(x[order] for x in inputs), kernel(shuffled), phi)
    assert error(out, gkat.attention(*inputs, kernel(graph), phi)[order]) < 1e-5


def test_some_queries_against_all_keys(case, kernel, phi):
    mask, (q, k, v), nodes = kernel(batch_of(case)), qkv(27), torch.tensor([26, 3, 17, 3, 20])
    out = gkat.attention(q[nodes], k, v, mask.rows(nodes), phi)
    wanted = formula(q[nodes], k, v, mask.to_dense()[..., nodes, :], phi, nodes)
    assert_matches(out, wanted, [q, k, v, *kernel.parameters()], 2e-5, 1)


def test_weights_sum_to_one_and_reproduce_the_output(case, kernel, phi):
    mask, (q, k, v), nodes = kernel(batch_of(case)), qkv(27), [26, 0, 17, 8, 19]
    (source, target), weights = attention_weights(q, k, mask, nodes, phi)
    total = torch.zeros(27, HEADS).index_add(0, target, weights.abs())
    out = torch.zeros_like(v).index_add(0, target, weights[..., None] * v[source])
    assert set(target.tolist()) == set(nodes)
    assert error(total[nodes], torch.ones(5, HEADS)) < 1e-5
    assert error(out[nodes], gkat.attention(q, k, v, mask, phi)[nodes]) < 1e-5


def test_every_view_of_a_mask_agrees(case, kernel):
    graph, x = batch_of(case), qkv(27)[2]
    mask = kernel(graph)
    dense = mask.to_dense().expand(HEADS, 27, 27)
    assert not dense[:, graph.batch[:, None] != graph.batch].any()
    assert error(mask.matmul(x), torch.einsum("hij,jhc->ihc", dense, x)) < 1e-5
    row, col, weight = mask.entries()
    listed = torch.zeros(27, 27, HEADS).index_put((row, col), weight.expand(-1, HEADS), True)
    assert error(listed.permute(2, 0, 1), dense) < 1e-5
    assert len(row) <= mask.count_entries()
