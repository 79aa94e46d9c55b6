import copy

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import Batch, Data
from torch_geometric.nn import Sequential

import gkat
from gkat.kernels import Adjacency
from gkat.nn import GKAT, GKATConv
from tests.reference import assert_matches, error, joined, random_graph, undirected


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_it_takes_the_place_of_a_pyg_layer():
    layers = [(GKATConv(-1, 4, heads=3, dropout=0.5), "x, edge_index -> x"), torch.nn.ELU()]
    layers.append((GKATConv(12, 2, heads=2, concat=False), "x, edge_index -> x"))
    model = Sequential("x, edge_index", layers)
    batch = Batch.from_data_list([Data(torch.randn(6, 5), random_graph(6, 14).edge_index)] * 2)
    model(batch.x, batch.edge_index).square().sum().backward()
    assert model(batch.x, batch.edge_index).shape == (12, 2)
    assert all(parameter.grad.any() for parameter in model.parameters())
    before = model[0].lin_key.weight.clone()
    model.reset_parameters()
    assert not torch.equal(before, model[0].lin_key.weight)


def test_edges_a_graph_and_a_mask_give_one_output():
    conv, graph, x = (
        GKATConv(4, 3, 2),
        joined(random_graph(5, 9), random_graph(4, 9)),
        torch.randn(9, 4),
    )
    out = conv(x, graph.edge_index, edge_weight=graph.edge_weight, batch=graph.batch)
    assert torch.equal(out, conv(x, graph))
    assert torch.equal(out, conv(x, conv.kernel(graph)))
    assert error(conv(x, conv.kernel(graph).rows([7, 2])), out[[7, 2]]) < 1e-6


def test_graph_sizes_three_zero_two_with_trailing_nodes():
    edges, batch = torch.tensor([[0], [1]]), torch.tensor([0, 0, 0, 2, 2])
    out = GKATConv(4, 3)(torch.randn(5, 4), edges, batch=batch)
    pooled = GKAT(4, 2, graph_level=True)(torch.randn(5, 4), gkat.Graph(edges, 5, None, batch, 4))
    assert out.shape == (5, 3) and out.isfinite().all()
    assert pooled.shape == (4, 2) and pooled.isfinite().all()


def test_a_batch_is_not_padded_to_its_largest_graph():
    graph = joined(*[random_graph(10, 20)] * 255, random_graph(5000, 10000))
    with torch.profiler.profile(profile_memory=True) as profile:
        GKATConv(8, 8)(torch.randn(7550, 8), graph).sum().backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 7550 * 8 * 4 * 16


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_large_features_under_autocast_stay_finite(dtype):
    model, graph = GKAT(4, 2, edge_dim=1), random_graph(50, 200)
    for module in (model, GKATConv(4, 8, 2, edge_dim=1)):
        with torch.autocast("cpu", dtype):
            out = module(30 * torch.randn(50, 4), graph, torch.randn(200, 1))
            out.float().mean().backward()
        assert out.isfinite().all()
        assert all(p.grad.isfinite().all() for p in module.parameters())


def test_evaluation_repeats_and_leaves_the_global_generator_alone():
    model, graph, x = GKAT(4, 2, dropout=0.5).eval(), random_graph(30, 90), torch.randn(30, 4)
    state = torch.get_rng_state()
    assert torch.equal(model(x, graph), model(x, random_graph(30, 90)))
    assert torch.equal(state, torch.get_rng_state())


def test_projections_and_walk_seeds_are_state():
    first, second, graph, x = (
        GKATConv(4, 4),
        GKATConv(4, 4),
        random_graph(30, 200),
        torch.randn(30, 4),
    )
    assert not torch.equal(first.kernel(graph).to_dense(), second.kernel(graph).to_dense())
    second(x, graph)
    second.load_state_dict(first.state_dict(), strict=True)
    assert torch.equal(first(x, graph), second(x, graph))


def test_no_structure_goes_stale():
    conv, x, edges = GKATConv(4, 4), torch.randn(9, 4), random_graph(9, 20).edge_index
    weight = torch.ones(20)
    for change in (lambda: edges.copy_(edges.flip(0)), lambda: weight.numpy().put(range(9), 7)):
        before = conv(x, edges, edge_weight=weight)
        change()
        after = conv(x, edges, edge_weight=weight)
        assert not torch.equal(before, after)
        assert torch.equal(after, copy.deepcopy(conv)(x, gkat.Graph(edges, 9, weight)))


@pytest.mark.parametrize("kernel", [None, Adjacency()])
def test_edge_features_matter(kernel):
    conv, path = GKATConv(4, 8, kernel=kernel, edge_dim=2), undirected([(0, 1), (1, 2)], 3)
    x, edge_attr = torch.randn(3, 4), torch.randn(4, 2)
    assert error(conv(x, path, edge_attr), conv(x, path, edge_attr.flip(0))) > 0.01


def test_edge_features_without_edge_dim_are_not_dropped_silently():
    with pytest.warns(UserWarning, match="edge_dim"):
        GKATConv(4, 4)(torch.randn(5, 4), random_graph(5, 9), torch.randn(9, 2))


def test_a_nodes_weights_reproduce_its_output():
    conv, graph, x = GKATConv(4, 3, 2, root_weight=False), random_graph(20, 50), torch.randn(20, 4)
    (source, _), weights = conv.attention_weights(x, graph, nodes=[6])
    out = (weights[..., None] * conv.lin_value(x).view(20, 2, 3)[source]).sum(0)
    assert error(out.flatten(), conv(x, graph)[6]) < 1e-5


def test_the_layer_compiles_to_one_graph():
    torch.compiler.reset()
    conv = GKATConv(4, 3, 2)
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    for nodes in (7, 11):
        graph, x = random_graph(nodes, 20), torch.randn(nodes, 4, requires_grad=True)
        outs = conv(x, graph), compiled(x, graph), compiled(x, conv.kernel(graph))
        gradients = [torch.autograd.grad(out.square().sum(), x)[0] for out in outs]
        assert all(error(y, ys[0]) < 1e-5 for ys in (outs, gradients) for y in ys[1:])


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda c, x, g: c(x[:, :3], g), ValueError, r"x must have shape \[N, 4\]"),
        (lambda c, x, g: c(x[:4], g), ValueError, r"x must have shape \[5, 4\]"),
        (lambda c, x, g: c(x.double(), g), TypeError, "x has dtype torch.float64"),
        (lambda c, x, g: c(x.long(), g), TypeError, "x must be.*floating"),
        (lambda c, x, g: c(x, g.edge_index + 5), ValueError, "out of range"),
        (lambda c, x, g: c(x, g, x), ValueError, r"edge_attr must have shape \[9, 2\]"),
        (lambda c, x, g: c(x, g, batch=g.batch), ValueError, "belong in the Graph"),
        (lambda c, x, g: GKATConv(4, 4, kernel=Adjacency), TypeError, "kernel must be"),
    ],
)
def test_bad_input_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call(GKATConv(4, 4, edge_dim=2), torch.randn(5, 4), random_graph(5, 9))


def test_sparse_features_give_the_dense_output():
    model, graph, x = GKAT(9, 2).eval(), random_graph(20, 50), (torch.randn(20, 9) - 1).relu()
    assert error(model(x.to_sparse(), graph), model(x, graph)) < 1e-5


def test_walks_ignore_the_batch_even_when_it_is_not_passed():
    conv, graph, x = GKATConv(4, 4), random_graph(30, 200), torch.randn(37, 4)
    both = joined(random_graph(7, 9), graph)
    assert error(conv(x, both.edge_index)[7:], conv(x[7:], graph.edge_index)) < 1e-6


@pytest.mark.parametrize("kernel", [None, Adjacency()])
def test_the_output_may_be_changed_in_place(kernel):
    conv = GKATConv(4, 8, 2, kernel=kernel, root_weight=False)
    x, graph = torch.randn(9, 4, requires_grad=True), random_graph(9, 20)
    assert_matches(conv(x, graph).relu_(), conv(x, graph).relu(), [x], 1e-6)


def test_checkpointing_repeats_a_pass_with_its_own_projection():
    conv = GKATConv(4, 4, features=gkat.features.Favor(4, redraw_every=1))
    twin, x, graph = copy.deepcopy(conv), torch.randn(9, 4, requires_grad=True), random_graph(9, 20)
    for _ in range(2):
        assert_matches(checkpoint(conv, x, graph, use_reentrant=False), twin(x, graph), [x], 1e-6)


def test_averaging_a_model_keeps_its_seeds():
    conv, x, graph = GKATConv(4, 4).eval(), torch.randn(30, 4), random_graph(30, 200)
    averaged = torch.optim.swa_utils.AveragedModel(conv, use_buffers=True)
    for _ in range(3):
        averaged.update_parameters(conv)
    assert torch.equal(averaged(x, graph), conv(x, graph))
