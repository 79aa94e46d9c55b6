import pytest
import torch

import gkat
from tests.reference import random_graph

EDGES = torch.tensor([[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ((EDGES, 2), ValueError, "index 2, which is out of range"),
        ((-EDGES, 3), ValueError, "negative index"),
        ((EDGES.float(), 3), TypeError, "edge_index.*integer dtype"),
        ((EDGES.tolist(), 3), TypeError, "edge_index must be a dense tensor"),
        ((EDGES.to_sparse(), 3), TypeError, "edge_index must be a dense tensor"),
        ((EDGES[0], 3), ValueError, r"shape \[2, E\]"),
        ((EDGES, 3.0), TypeError, "num_nodes"),
        ((EDGES, -1), ValueError, "num_nodes"),
        ((EDGES, 3, torch.tensor([1, torch.nan])), ValueError, r"edge_weight\[1\] is NaN"),
        ((EDGES, 3, torch.tensor([-1.0, 1])), ValueError, r"edge_weight\[0\] is negative"),
        ((EDGES, 3, torch.ones(3)), ValueError, "edge_weight must have shape"),
        ((EDGES, 3, None, torch.tensor([0, 0, 1])), ValueError, "between graphs 0 and 1"),
        ((EDGES, 3, None, torch.tensor([0, 0])), ValueError, "batch must have shape"),
        ((EDGES, 3, None, torch.zeros(3)), TypeError, "batch"),
        ((EDGES, 3, None, torch.tensor([1, 1, 1]), 1), ValueError, "batch.*out of range"),
    ],
)
def test_bad_input_is_named(arguments, kind, words):
    with pytest.raises(kind, match=words):
        gkat.Graph(*arguments)


def test_a_graph_keeps_its_own_copy():
    edges = EDGES.clone()
    graph = gkat.Graph(edges, 3)
    edges.fill_(99)
    assert torch.equal(graph.edge_index, EDGES)


def test_structure_is_prepared_once_and_moves_with_the_graph():
    graph, kernel = random_graph(9, 20), gkat.kernels.RandomWalk()
    psi = kernel(graph).factors()[0]
    assert kernel(graph).factors()[0] is psi
    moved = kernel(graph.to("meta")).factors()[0]
    assert all(tensor.is_meta for tensor in (*moved.pattern, moved.weight))
    assert psi.weight.is_cpu


def test_structure_prepared_in_inference_mode_serves_training():
    conv, x = gkat.nn.GKATConv(4, 4), torch.randn(9, 4)
    with torch.inference_mode():
        edges = random_graph(9, 20).edge_index
        conv.eval()(x, edges)
    conv.train()(x, edges).sum().backward()
    assert conv.lin_key.weight.grad.any()
