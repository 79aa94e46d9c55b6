import pytest
import torch
from torch_geometric.nn import TransformerConv

import gkat
import gkat.linear
from gkat import kernels
from gkat.features import Favor
from tests.reference import assert_matches, error, formula, joined, qkv, random_graph, star


def test_exact_softmax_over_the_adjacency_is_transformer_conv():
    torch.manual_seed(0)
    edges = torch.cat([random_graph(12, 40).edge_index, torch.arange(12).expand(2, -1)], 1)
    x, edge_attr = torch.randn(12, 6, requires_grad=True), torch.randn(52, 2, requires_grad=True)
    peer = TransformerConv(6, 4, heads=3, edge_dim=2)
    conv = gkat.nn.GKATConv(6, 4, 3, kernel=kernels.Adjacency(self_loops=False), edge_dim=2)
    conv.load_state_dict({k.replace("skip", "root"): v for k, v in peer.state_dict().items()})
    assert_matches(conv(x, edges, edge_attr), peer(x, edges, edge_attr), [x, edge_attr], 1e-5)


def test_edge_features_enter_keys_and_values_under_a_feature_map():
    graph, phi, (q, k, v) = random_graph(8, 20), Favor(5, seed=0), qkv(8, e=5)
    edges = qkv(20, seed=1)[0]
    out = gkat.attention(q, k, v, kernels.Adjacency()(graph), phi, edge_features=edges)
    source, target = graph.edge_index
    t = torch.cat([torch.eye(8), (torch.arange(8)[:, None] == target) * graph.edge_weight], 1)
    keys, values = (torch.cat([x, x[source] + edges]) for x in (k, v))
    assert_matches(out, formula(q, keys, values, t, phi, torch.arange(8)), [q, k, v, edges], 1e-5)


def test_edge_weights_take_gradients_under_the_adjacency():
    edges, weight, inputs = random_graph(8, 20).edge_index, torch.rand(20) + 0.1, qkv(8)
    mask = kernels.Adjacency()(gkat.Graph(edges, 8, weight.requires_grad_()))
    t = torch.eye(8).index_put((edges[1], edges[0]), weight, accumulate=True)
    assert_matches(gkat.attention(*inputs, mask), formula(*inputs, t), [weight], 1e-5)


@pytest.mark.parametrize("kernel", [kernels.Complete(), kernels.RandomWalk(seed=0)])
def test_exact_softmax_on_many_small_graphs_lists_only_their_pairs(kernel):
    mask, inputs = kernel(joined(*(random_graph(20, 40, seed) for seed in range(9)))), qkv(180)
    assert_matches(gkat.attention(*inputs, mask), formula(*inputs, mask.to_dense()), inputs, 1e-5)


@pytest.mark.parametrize("kernel", [kernels.Complete(), kernels.RandomWalk(seed=0)])
def test_a_quadratic_pair_is_refused_with_advice(kernel):
    with pytest.raises(ValueError, match=r"features=gkat\.features\.Favor"):
        gkat.attention(*qkv(50_001), kernel(star(50_000)))


def test_a_hub_is_summed_accurately():
    mask, phi = kernels.RandomWalk(seed=0)(star(50_000)), Favor(5, seed=0)
    inputs = qkv(50_001, heads=1)
    inputs[2] = inputs[2] + 3
    wanted = gkat.attention(*(x.double() for x in inputs), mask, phi)
    assert_matches(gkat.attention(*inputs, mask, phi), wanted, inputs, 3e-5, 1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("phi", [None, Favor(5, seed=0)])
def test_half_precision_is_summed_in_float32(dtype, phi):
    mask, inputs = kernels.RandomWalk(seed=0)(random_graph(30, 90)), qkv(30, dtype=dtype, scale=30)
    with torch.autocast("cpu", dtype):
        out = gkat.attention(*inputs, mask, phi)
    assert torch.equal(out, gkat.attention(*(x.float() for x in inputs), mask, phi).to(dtype))


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda q, k, v, m: (q[:5], k, v, m), ValueError, r"q must have shape \[6 nodes"),
        (lambda q, k, v, m: (q, k[:, 0], v, m), ValueError, "k must have shape"),
        (lambda q, k, v, m: (q, k[..., :2], v, m), ValueError, "q and k in width"),
        (lambda q, k, v, m: (q, k, v[:, :2], m), ValueError, "agree in heads"),
        (lambda q, k, v, m: (q, k, v.long(), m), TypeError, "v must be.*floating"),
        (lambda q, k, v, m: (q, k, v, m.to_dense()), TypeError, "mask must be a mask"),
        (lambda q, k, v, m: (q, k, v, m, Favor(4)), ValueError, "built for width 4, but got 5"),
        (lambda q, k, v, m: (q, k, v, m, torch.tanh), ValueError, "non-negative"),
        (lambda q, k, v, m: (q, k, v, m, "favor"), TypeError, "features must be"),
    ],
)
def test_bad_input_is_named(change, kind, words):
    with pytest.raises(kind, match=words):
        gkat.attention(*change(*qkv(6), kernels.RandomWalk()(random_graph(6, 9))))


@pytest.mark.parametrize(
    ("kernel", "phi", "backend"),
    [
        (kernels.RandomWalk(seed=0), Favor(5, seed=0), "aot_eager"),
        (kernels.RandomWalk(seed=0), None, "aot_eager"),
        (kernels.Adjacency(), None, "aot_eager"),
        (kernels.Grid(6, 3), Favor(5, seed=0), "eager"),
        (kernels.PStepWalk(), Favor(5, seed=0), "eager"),
        (lambda g: gkat.masks.DenseMask(g, torch.eye(g.num_nodes).roll(1, 0)), Favor(5), "eager"),
    ],
)
def test_it_compiles_to_one_graph(kernel, phi, backend):
    torch.compiler.reset()
    compiled = torch.compile(gkat.attention, fullgraph=True, backend=backend)
    for nodes, scale in ((7, 1), (11, 1), (11, 10)):
        mask, inputs = kernel(random_graph(nodes, 2 * nodes)), qkv(nodes, scale=scale)
        out, wanted = compiled(*inputs, mask, phi), gkat.attention(*inputs, mask, phi)
        assert error(out, wanted) < 1e-4
        pairs = zip(*(torch.autograd.grad(y.sum(), inputs) for y in (out, wanted)), strict=True)
        assert all(torch.allclose(*pair, atol=1e-4) for pair in pairs)


@pytest.mark.parametrize(
    ("kernel", "nodes"), [(kernels.Complete(), 50_000), (kernels.PStepWalk(), 9000)]
)
def test_a_compiled_call_refuses_a_quadratic_pair_too(kernel, nodes):
    torch.compiler.reset()
    with pytest.raises(ValueError, match="over the limit"):
        torch.compile(gkat.attention, backend="eager")(*qkv(nodes), kernel(star(nodes - 1)))


@pytest.mark.parametrize("rows", [None, [5, 0, 5, 199]])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_exact_softmax_under_walks_lists_no_pairs(monkeypatch, dtype, rows):
    monkeypatch.setattr(gkat.exact, "MOST_SCORES", 0)
    kernel, (q, k, v) = kernels.LearnedWalk(3).to(dtype), qkv(200, dtype=dtype)
    mask, chosen = kernel(random_graph(200, 500, dtype=dtype)), rows or slice(None)
    out = gkat.attention(q[chosen], k, v, mask.rows(rows) if rows else mask)
    wanted, tolerance = formula(q, k, v, mask.to_dense())[chosen], 200 * torch.finfo(dtype).eps
    assert_matches(out, wanted, [q, k, v, kernel.logits], tolerance)


def test_a_compiled_call_takes_a_small_mask_of_many_coordinates():
    torch.compiler.reset()
    mask, inputs = gkat.masks.FactoredMask(random_graph(600, 0), torch.rand(600, 4000)), qkv(600)
    out = torch.compile(gkat.attention, backend="eager", fullgraph=True)(*inputs, mask)
    assert error(out, formula(*inputs, mask.to_dense())) < 1e-5


def test_rows_without_a_shared_feature_take_no_second_pass(monkeypatch):
    monkeypatch.delattr(gkat.linear, "_again")
    mask, inputs = kernels.Diffusion()(random_graph(200, 60)), qkv(200, d=3)
    out = gkat.attention(*inputs, mask, torch.relu)
    assert error(out, formula(*inputs, mask.to_dense(), torch.relu)) < 1e-5
