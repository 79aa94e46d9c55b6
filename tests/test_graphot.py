import pytest
import torch

import gkat
from gkat import kernels
from gkat.features import Favor, Relu
from tests.reference import assert_matches, error, formula, joined, qkv, random_graph

GRAPH = joined(random_graph(14, 30), random_graph(6, 9))


@pytest.mark.parametrize("phi", [Favor(5, 6, seed=0), Relu(5, 30, seed=0)])
@pytest.mark.parametrize(
    "kernel",
    [kernels.RandomWalk(), kernels.LearnedWalk(3), kernels.Complete(), kernels.Diffusion(walks=4)],
)
def test_it_answers_new_queries_as_attention_would(kernel, phi):
    mask, (q, k, v), nodes = kernel(GRAPH), qkv(20), torch.tensor([19, 2, 2, 7])
    graphot, t = gkat.Graphot(k, v, mask, phi), mask.to_dense()
    assert_matches(
        graphot.query(q), formula(q, k, v, t, phi), [q, k, v, *kernel.parameters()], 1e-5, 1
    )
    assert (
        error(graphot.query(q[:4], nodes), formula(q[:4], k, v, t[..., nodes, :], phi, nodes))
        < 1e-5
    )


def test_summaries_follow_the_definition_and_new_vectors_are_answered():
    psi, new = torch.rand(23, 4).index_fill(1, torch.tensor([1]), 0).split([20, 3])
    (q, k, v), phi = qkv(20), Favor(5, 6)
    graphot = gkat.Graphot(k, v, gkat.masks.FactoredMask(random_graph(20, 0), psi), phi)
    wanted = torch.einsum("jr,jhm,jhe->rhme", psi, phi(k), torch.cat([v, torch.ones(20, 3, 1)], 2))
    assert graphot.coordinates.tolist() == [0, 2, 3]
    assert error(graphot.summaries * graphot.shift.exp()[..., None], wanted[[0, 2, 3]]) < 1e-5
    assert (
        error(graphot.query(q[:3], new), formula(q[:3], k, v, new @ psi.T, phi, [0, 1, 2])) < 1e-5
    )
    assert not graphot.query(q[:1], torch.eye(4)[1:2]).any()


def test_a_node_added_later_is_answered_without_keys_or_values():
    graph, kernel, phi, (q, k, v) = (
        random_graph(20, 50),
        kernels.RandomWalk(),
        Favor(5),
        qkv(20, scale=30),
    )
    graphot = gkat.Graphot(k, v, kernel(graph), phi)
    edges = torch.cat([graph.edge_index, torch.tensor([[3, 9], [20, 20]])], 1)
    grown = kernel(gkat.Graph(edges, 21, torch.cat([graph.edge_weight, torch.ones(2)])))
    wanted = formula(q[:1], k, v, grown.to_dense()[20:, :20], phi, [0])
    phi.redraw()
    k.data.zero_(), v.data.zero_()
    assert error(graphot.query(q[:1], grown.rows([20])), wanted) < 2e-3


def test_with_anchors_its_size_does_not_follow_the_graph():
    mask = kernels.RandomWalk(anchors=5)(random_graph(300, 900))
    assert gkat.Graphot(*qkv(300)[1:], mask, Favor(5, 6)).summaries.shape == (5, 3, 6, 8)


def test_bad_input_is_named():
    q, k, v = qkv(20)
    with pytest.raises(TypeError, match="factored mask"):
        gkat.Graphot(k, v, kernels.Adjacency()(GRAPH), Favor(5))
    with pytest.raises(ValueError, match=r"shape \[2, 3, 5\]"):
        gkat.Graphot(k, v, kernels.Complete()(GRAPH), Favor(5)).query(q, [0, 1])
