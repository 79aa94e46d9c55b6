"""The layer under the edge mask and the message hooks of PyG's explainers."""

import pytest
import torch
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from gkat import kernels
from gkat.nn import GKAT, GKATConv
from tests.reference import assert_matches, dense_adjacency, error, formula, random_graph

KERNELS = [
    kernels.RandomWalk,
    lambda: kernels.RandomWalk(stop=0.2, decay=0.5, anchors=20),
    lambda: kernels.LearnedWalk(2),
    lambda: kernels.LearnedWalk(2, sides="query"),
    lambda: kernels.LearnedWalk(2, sides="key"),
    kernels.Adjacency,
    kernels.Laplacian,
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def masked(conv, keep, x, edge_index, *rest):
    set_masks(conv, keep, edge_index, apply_sigmoid=False)
    try:
        return conv(x, edge_index, *rest)
    finally:
        clear_masks(conv)


def walks(a, whole, f):
    p = a / whole.sum(1, keepdim=True).clamp(min=1e-300)
    return sum(own[:, None, None] * p.matrix_power(step) for step, own in enumerate(f))


def random_walk(kernel, a, whole):
    f = 0.5 ** torch.arange(4.0).double()[:, None]
    psi = walks(a, whole, f) / walks(whole, whole, f).norm(dim=2, keepdim=True)
    return psi @ psi.mT


def learned_walk(kernel, a, whole):
    queries, keys = (walks(a, whole, f) for f in kernel.step_weights())
    return queries @ keys.mT


@pytest.mark.parametrize(
    ("kernel", "written_out"),
    [
        (lambda: kernels.RandomWalk(decay=0.5, walks=None), random_walk),
        (lambda: kernels.LearnedWalk(2, walks=None), learned_walk),
        (kernels.Adjacency, lambda _, a, whole: a[None] + torch.eye(12)),
    ],
)
def test_each_walk_counts_by_the_product_of_its_edges(kernel, written_out):
    conv = GKATConv(4, 3, 2, root_weight=False, kernel=kernel()).double()
    graph, x = random_graph(12, 40, dtype=torch.float64), torch.randn(12, 4).double()
    keep, whole = torch.rand(40).double().requires_grad_(), dense_adjacency(graph)
    places, weight = tuple(graph.edge_index.flip(0)), graph.edge_weight
    a = torch.zeros_like(whole).index_put(places, weight * keep, accumulate=True)
    t, full = (written_out(conv.kernel, own, whole) for own in (a, whole))
    lins = conv.lin_query, conv.lin_key, conv.lin_value
    wanted = formula(*(lin(x.requires_grad_()).view(12, 2, 3) for lin in lins), t, conv.features)
    wanted = (wanted * (t.sum(2) / full.sum(2)).T[..., None]).flatten(1)
    out = masked(conv, keep, x, graph.edge_index, None, weight)
    assert_matches(out, wanted, [x, keep, *conv.kernel.parameters()], 1e-9)


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_ones_change_nothing_and_zeros_cut_the_graph(kernel, bipartite):
    conv, bridges = GKATConv(4, 3, 2, edge_dim=2, kernel=kernel()), torch.tensor([[0, 15], [15, 0]])
    halves = random_graph(15, 50).edge_index, random_graph(15, 150, seed=1).edge_index + 15
    edge_index, attr = torch.cat([*halves, bridges], 1), torch.randn(202, 2)
    nodes, keep = torch.randn(30, 4, requires_grad=True), torch.ones(202, requires_grad=True)
    x = (nodes, nodes.clone()) if bipartite else nodes
    out = masked(conv, keep, x, edge_index, attr)
    assert_matches(out, conv(x, edge_index, attr), [nodes], 1e-5)
    of_nodes, of_edges = torch.autograd.grad(out[:15].square().sum(), [nodes, keep])
    assert of_nodes[15:].any() and of_edges[-1] != 0
    out = masked(conv, (torch.arange(202) < 200).float(), x, edge_index, attr)
    assert not torch.autograd.grad(out[:15].square().sum(), nodes)[0][15:].any()


def test_sampled_walks_under_a_mask_approach_the_exact_ones():
    conv, x = GKATConv(4, 3, kernel=kernels.RandomWalk(walks=None)), torch.randn(12, 4)
    inputs = torch.rand(40), x, random_graph(12, 40).edge_index
    wanted = masked(conv, *inputs)
    conv.kernel = kernels.RandomWalk(walks=2000)
    assert error(masked(conv, *inputs), wanted) < 0.005 < 0.1 < error(conv(*inputs[1:]), wanted)


@pytest.mark.parametrize("kernel", [kernels.RandomWalk, lambda: kernels.Adjacency(False)])
def test_a_hook_that_drops_every_message_leaves_the_other_pairs(kernel):
    conv = GKATConv(4, 3, 2, edge_dim=2, root_weight=False, kernel=kernel())
    inputs = torch.randn(12, 4), random_graph(12, 30).edge_index, torch.randn(30, 2)
    with conv.register_message_forward_hook(lambda _, __, messages: 0 * messages):
        out, (pairs, weights) = conv(*inputs, True)
    sent = weights[30:, :, None] * conv.lin_value(inputs[0]).view(12, 2, 3)[pairs[0, 30:]]
    assert error(out, torch.zeros(12, 6).index_add(0, pairs[1, 30:], sent.flatten(1))) < 1e-5
    assert error(out, conv(*inputs)) > 0.1


@pytest.mark.parametrize(
    ("model", "keep", "kind", "words"),
    [
        (
            GKATConv(4, 2, kernel=kernels.Diffusion()),
            torch.ones(9),
            NotImplementedError,
            "Diffusion",
        ),
        (GKATConv(4, 2), None, NotImplementedError, "GraphMaskExplainer"),
        (GKATConv(4, 2), torch.ones(8), ValueError, "this layer got 9 edges"),
        (GKATConv(4, 2), -torch.ones(9), ValueError, "negative"),
    ],
)
def test_a_mask_that_cannot_act_is_refused(model, keep, kind, words):
    with pytest.raises(kind, match=words):
        masked(model, keep, torch.randn(5, 4), random_graph(5, 9).edge_index)


def test_a_network_whose_other_parts_would_ignore_the_mask_is_refused():
    model, graph = GKAT(4, 2), random_graph(5, 9)
    set_masks(model, torch.ones(9), graph.edge_index)
    with pytest.raises(ValueError, match="not with a Graph"):
        model(torch.randn(5, 4), graph)


def test_a_layer_can_be_left_out():
    conv, x, edge_index = GKATConv(4, 2), torch.randn(5, 4), random_graph(5, 9).edge_index
    conv.explain = False
    assert torch.equal(masked(conv, torch.zeros(9), x, edge_index), conv(x, edge_index))


def test_too_many_moves_are_refused(monkeypatch):
    monkeypatch.setattr("gkat.kernels.edge_mask.MOST_MOVES", 3)
    with pytest.raises(ValueError, match="subgraph"):
        masked(GKATConv(4, 2), torch.ones(9), torch.randn(5, 4), random_graph(5, 9).edge_index)
