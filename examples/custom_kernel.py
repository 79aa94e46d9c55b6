"""Three ways to bring your own graph kernel: node vectors, a sparse matrix, or a product."""

import networkx as nx
import torch

import gkat
from gkat.masks import FactoredMask, OperatorMask, SparseMask


def adjacency(graph):
    size = graph.num_nodes, graph.num_nodes
    places = graph.edge_index.flip(0)  # row i lists the sources of i
    return torch.sparse_coo_tensor(places, graph.weights(), size, check_invariants=True)


def common_neighbours(graph):
    """T(i, j) counts the neighbours that i and j share: a node's vector is its row of A."""
    return FactoredMask(graph, adjacency(graph))


def against_the_edges(graph):
    """A source attends to its targets."""
    return SparseMask(graph, adjacency(graph).t())


class Katz(gkat.kernels.Kernel):
    """T = I + βA + β²A² + β³A³ with a learned β. T itself is never built."""

    def __init__(self):
        super().__init__()
        self.log_beta = torch.nn.Parameter(torch.tensor(-2.0))

    def forward(self, graph):
        a, beta = adjacency(graph), self.log_beta.exp()
        return OperatorMask(
            graph, lambda x: x + beta * (a @ (x + beta * (a @ (x + beta * (a @ x)))))
        )


club = nx.karate_club_graph()
graph = gkat.Graph(torch.tensor(list(club.to_directed().edges)).T, len(club))
sides = torch.tensor([club.nodes[member]["club"] == "Officer" for member in club]).long()
known = torch.tensor([0, 33])  # the two leaders
x = torch.zeros(len(club), 2)
x[known] = 5 * torch.eye(2)

accuracies = {}
for name, kernel in [
    ("vectors", common_neighbours),
    ("matrix", against_the_edges),
    ("product", Katz()),
]:
    torch.manual_seed(0)
    conv = gkat.nn.GKATConv(2, 2, heads=2, kernel=kernel, concat=False, root_weight=False)
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.05)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(conv(x, graph)[::2], sides[::2]).backward()
        optimizer.step()
    accuracies[name] = (conv(x, graph).argmax(1) == sides)[1::2].float().mean().item()
    print(f"{name}: {accuracies[name]:.2f} of the other half of the club is placed right")
