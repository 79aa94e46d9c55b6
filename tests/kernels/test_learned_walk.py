import pytest
import torch

import gkat
from gkat.kernels import LearnedWalk
from tests.reference import dense_transition, error, random_graph


@pytest.mark.parametrize("sides", ["both", "query", "key"])
def test_it_follows_the_definition(sides):
    graph, kernel = random_graph(10, 22), LearnedWalk(3, 4, sides=sides, walks=None)
    torch.nn.init.normal_(kernel.logits)
    powers = torch.stack([dense_transition(graph).matrix_power(t) for t in range(5)])
    psi = torch.einsum("sth,tij->shij", kernel.step_weights().double(), powers)
    wanted = {"both": psi[0] @ psi[-1].mT, "query": psi[0], "key": psi[0].mT}[sides]
    assert error(kernel(graph).to_dense(), wanted) < 1e-6


def test_each_head_learns_its_own_reach_through_the_fused_kernel():
    torch.manual_seed(0)
    nodes = torch.arange(60)
    ring = gkat.Graph(torch.stack([nodes, nodes.roll(1)]), 60)  # a walk moves from i to i + 1
    kernel, phi, q = LearnedWalk(2), gkat.features.Favor(4), torch.zeros(60, 2, 4)
    optimizer = torch.optim.Adam(kernel.parameters(), lr=0.3)
    for _ in range(80):
        v = torch.randn(60, 2, 8)
        wanted = torch.stack([v[:, 0].roll(-3, 0), v[:, 1].roll(3, 0)], 1)
        optimizer.zero_grad()
        (gkat.attention(q, q, v, kernel(ring), phi) - wanted).square().mean().backward()
        optimizer.step()
    assert kernel.step_weights().argmax(1).tolist() == [[3, 0], [0, 3]]
