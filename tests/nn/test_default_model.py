import pytest
import torch

import gkat
from gkat.nn import GKAT
from gkat.nn.dropout import dropout
from gkat.nn.hops import GROUPS, edges_of, one_hop, smooth
from tests.reference import assert_matches, error, random_graph, undirected


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def rebuilt(graph, weight):
    return gkat.Graph(graph.edge_index, graph.num_nodes, weight)


@pytest.mark.parametrize("gated", [False, True])
def test_one_hop_is_half_gcn_and_half_a_mean(gated):
    graph, x = random_graph(12, 30), torch.randn(12, 3 * GROUPS, requires_grad=True)
    gates = (torch.rand(30, GROUPS) if gated else torch.ones(30, GROUPS)).requires_grad_()
    (source, target), weight = graph.edge_index, graph.weights().double()
    blank = torch.zeros(12, dtype=torch.float64)
    incoming, outgoing = blank.index_add(0, target, weight), blank.index_add(0, source, weight)
    ends = graph.edge_index.flatten().bincount(minlength=12)
    loop = torch.where(ends > 0, (incoming + outgoing) / ends, 1)
    parts = []
    for group, part in enumerate(x.double().chunk(GROUPS, 1)):
        a = blank.diag().index_put((target, source), weight * gates[:, group], accumulate=True)
        if group < GROUPS // 2:
            a = (a + loop.diag()) / ((incoming + loop)[:, None] * (outgoing + loop)).sqrt()
        else:
            a = a / incoming.clamp(min=1e-300)[:, None]
        parts.append(a @ part)
    found = one_hop(x, edges_of(graph), gates if gated else None)
    assert_matches(found, torch.cat(parts, 1), [x, gates][: 1 + gated], 1e-5)


def test_sparse_features_give_the_values_and_gradients_of_dense_ones():
    model, graph, x = GKAT(9, 2), random_graph(12, 30), torch.randn(12, 9).relu()
    sparse = x.to_sparse()
    model.fit_scales(sparse, graph)
    for _ in range(2):
        assert_matches(model(sparse, graph), model(x, graph), list(model.parameters()), 1e-5)
        x = x.roll(1, 0)
        sparse.copy_(x.to_sparse())  # What was remembered of it must not be used again.


def test_fitted_scales_undo_the_unit_of_the_features_and_are_state():
    graph, x = random_graph(12, 30), torch.randn(12, 5)
    model, other = GKAT(5, 2, structure=4), GKAT(5, 2, structure=4)
    model.fit_scales(x, graph)
    wanted = model(x, graph)
    model.fit_scales(1000 * x, graph)
    other.load_state_dict(model.state_dict())
    assert error(other(1000 * x, graph), wanted) < 1e-5


def test_only_a_directed_model_sees_where_a_node_points():
    graph, x = gkat.Graph(torch.tensor([[0], [1]]), 2), torch.randn(2, 3, requires_grad=True)
    for directed in (False, True):
        out = GKAT(3, 1, directed=directed)(x, graph)
        pulls = [torch.autograd.grad(row.sum(), x, retain_graph=True)[0] for row in out]
        assert (bool(pulls[0][1].any()), bool(pulls[1][0].any())) == (directed, True)


def test_edge_weights_and_edge_features_are_used_without_attention():
    graph, x, edge_attr = random_graph(12, 40), torch.randn(12, 3), torch.randn(40, 2)
    model = GKAT(3, 2, channels=12, attention=0, structure=0, edge_dim=2)
    out = model(x, graph, edge_attr)
    assert error(model(x, graph, edge_attr.flip(0)), out) > 1e-3
    assert error(model(x, rebuilt(graph, weight=graph.weights().flip(0)), edge_attr), out) > 1e-3
    assert error(model(x, rebuilt(graph, weight=50 * graph.weights()), edge_attr), out) < 1e-5


def test_return_chances_tell_a_hexagon_from_two_triangles():
    hexagon = undirected([(i, (i + 1) % 6) for i in range(6)], 6)
    triangles = undirected([(i, i // 3 * 3 + (i + 1) % 3) for i in range(6)], 6)
    for structure, apart in ((1, False), (3, True)):
        model = GKAT(0, 2, structure=structure, graph_level=True)
        assert (error(model(None, hexagon), model(None, triangles)) > 1e-4) == apart


def test_a_known_label_reaches_three_hops_before_any_block():
    path, model = undirected([(i, i + 1) for i in range(5)], 6), GKAT(0, 2, layers=0, label_dim=2)
    labels = torch.zeros(6, 2)
    labels[0, 1] = 1
    moved = (model(None, path, labels=labels) != model(None, path)).any(1)
    assert moved.tolist() == [True] * 4 + [False] * 2


def test_inputs_that_the_model_was_not_built_for_are_named():
    model, graph, x = GKAT(3, 2), random_graph(5, 8), torch.randn(5, 3)
    with pytest.raises(ValueError, match="edge_dim"):
        model(x, graph, torch.ones(8, 1))
    with pytest.raises(ValueError, match="label_dim"):
        model(x, graph, labels=torch.ones(5, 1))
    with pytest.raises(ValueError, match=r"shape \[5, 3\]"):
        model(None, graph)
    with pytest.raises(TypeError, match="x has dtype"):
        model(x.long(), graph)
    with pytest.raises(ValueError, match="edge_attr is missing"):
        GKAT(3, 2, edge_dim=1)(x, graph)


@pytest.mark.parametrize("store", [torch.Tensor.clone, torch.Tensor.to_sparse])
def test_input_dropout_leaves_the_spared_columns(store):
    model, graph, x = GKAT(5, 2, input_dropout=1.0, spared=2), random_graph(6, 9), torch.randn(6, 5)
    found = model(store(x), graph)
    assert error(found, model.eval()(x * torch.tensor([0, 0, 0, 1, 1]), graph)) < 1e-5


@pytest.mark.parametrize("chance", [0.1, 0.8])
def test_dropout_drops_its_share_and_keeps_the_mean(chance):
    out = dropout(torch.ones(1001, 99), chance, training=True)
    assert (out == 0).float().mean().item() == pytest.approx(chance, abs=0.01)
    assert out.mean().item() == pytest.approx(1, abs=0.03)
    assert dropout(out, chance, training=False).equal(out)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_smoothing_is_rounds_of_personalised_pagerank(dtype):
    graph, start = random_graph(30, 90, dtype=dtype), torch.randn(30, 5, dtype=dtype)
    step, wanted = smooth(torch.eye(30).double(), graph), start.requires_grad_().double()
    for _ in range(4):
        wanted = 0.9 * step @ wanted + 0.1 * start
    assert_matches(GKAT(5, 5, smoothing=4).smoothed(start, graph), wanted, [start], 1e-5)
