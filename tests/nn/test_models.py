import networkx as nx
import pytest
import torch

import gkat
from gkat.kernels import ShortestPath
from gkat.nn import GKAT, Graphormer, PaperGKAT
from tests.reference import assert_matches, error, formula, hops, joined, random_graph, star


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mask_by_enumeration(model, graph, edge_attr):
    """Graphormer's T for one graph, from every shortest path in turn."""
    size, distance = graph.num_nodes, hops(graph)
    backwards = nx.MultiDiGraph()
    backwards.add_nodes_from(range(size))
    backwards.add_edges_from((t, s, e, {}) for e, (s, t) in enumerate(graph.edge_index.T.tolist()))
    bias = model.virtual_bias.repeat(size + 1, size + 1, 1)
    for i in range(size):
        for j in range(size):
            length = int(distance[i, j]) if distance[i, j].isfinite() else -1
            bias[i, j] = model.kernel.bias[length]
            if length > 0:
                terms = [
                    edge_attr[edge] @ model.paths.weight[min(n, 4)]
                    for path in nx.all_simple_edge_paths(backwards, i, j, cutoff=length)
                    for n, (_, _, edge) in enumerate(path)
                ]
                bias[i, j] += torch.stack(terms).mean(0)
    return bias.softmax(1).permute(2, 0, 1)


def test_graphormers_mask_averages_tied_shortest_paths():
    chain = torch.tensor([[9, 10, 11, 12, 13, 14], [10, 11, 12, 13, 14, 0]])
    graph = gkat.Graph(torch.cat([random_graph(9, 22).edge_index, chain], 1), 15)
    model, edge_attr = Graphormer(0, 1, heads=2, edge_dim=3), torch.randn(28, 3, requires_grad=True)
    torch.nn.init.normal_(model.virtual_bias)
    inputs = [edge_attr, model.kernel.bias, model.paths.weight, model.virtual_bias]
    found = model.mask(graph, edge_attr).to_dense()
    found = found / found.sum(2, keepdim=True)
    assert_matches(found, mask_by_enumeration(model, graph, edge_attr), inputs, 1e-5)


def test_a_radius_cuts_graphormers_mask_and_changes_nothing_else():
    graph, edge_attr = random_graph(12, 25), torch.randn(25, 3)
    whole = Graphormer(0, 1, heads=2, edge_dim=3)
    cut = Graphormer(0, 1, heads=2, edge_dim=3, kernel=ShortestPath(2, radius=2))
    cut.load_state_dict(whole.state_dict())
    kept = torch.nn.functional.pad(hops(graph) <= 2, (0, 1, 0, 1), value=True)
    found, wanted = (
        cut.mask(graph, edge_attr).to_dense(),
        whole.mask(graph, edge_attr).to_dense() * kept,
    )
    assert error(found, wanted / wanted.amax(2, keepdim=True)) < 1e-6
    with pytest.raises(ValueError, match="radius"):
        whole(None, star(50_000))


def test_the_papers_model_is_two_layers_of_attention_and_nothing_else():
    graph, model = random_graph(12, 30), PaperGKAT(0, 2, graph_level=True, degree_moments=(2, 3))
    x = (graph.edge_index[1].bincount(minlength=12)[:, None] - 2) / 3
    t = gkat.kernels.RandomWalk(steps=5, walks=None)(graph).to_dense()
    for conv in model.convs:
        q, k, v = (lin(x).view(12, 4, 8) for lin in (conv.lin_query, conv.lin_key, conv.lin_value))
        x = torch.nn.functional.elu(formula(q, k, v, t, conv.features).flatten(1).float())
    assert len(model.convs) == 2
    assert error(model(None, graph), model.head(x.mean(0, keepdim=True))) < 1e-5


@pytest.mark.parametrize("graph_level", [False, True])
@pytest.mark.parametrize("kind", [GKAT, PaperGKAT, Graphormer])
def test_a_model_ignores_the_batch_and_the_storage_of_x(kind, graph_level):
    options = {} if kind is PaperGKAT else {"edge_dim": 2}
    model = kind(6, 3, graph_level=graph_level, **options)
    graph, x, edge_attr = random_graph(8, 20), torch.randn(39, 6).relu(), torch.randn(80, 2)
    batch = joined(graph, random_graph(0, 0), random_graph(30, 60), random_graph(1, 0))
    alone = model(x[:8], graph, edge_attr[:20])
    assert error(model(x.to_sparse(), batch, edge_attr)[: len(alone)], alone) < 1e-5
    model(x.to_sparse(), batch, edge_attr).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_graphormer_ignores_node_order():
    model, graph = Graphormer(4, 2, edge_dim=2, graph_level=True), random_graph(10, 30)
    x, edge_attr, order = torch.randn(10, 4), torch.randn(30, 2), torch.randperm(10)
    shuffled = gkat.Graph(order.argsort()[graph.edge_index].flip(1), 10)
    assert error(model(x[order], shuffled, edge_attr.flip(0)), model(x, graph, edge_attr)) < 1e-5


def test_graphormer_stays_finite_on_large_edge_features():
    model = Graphormer(0, 1, layers=1, edge_dim=1)
    out = model(None, random_graph(30, 100), 300 * torch.randn(100, 1))
    out.sum().backward()
    assert out.isfinite().all() and all(p.grad.isfinite().all() for p in model.parameters())


def test_under_the_complete_kernel_a_graphs_size_does_not_matter():
    model, x = GKAT(4, 2, kernel=gkat.kernels.Complete()), torch.randn(5, 4)
    assert (
        error(model(x.repeat(40, 1), random_graph(200, 0))[:5], model(x, random_graph(5, 0))) < 1e-5
    )
