"""The network that tells node types and relations apart."""

import re

import numpy as np
import pytest
import torch

import gkat
from gkat.errors import InputError
from gkat.kernels.relation_walk import RelationWalk
from gkat.nn.typed import OTHERS, Typing
from gkat.nn.typed_layers import RelationHop
from tests.reference import assert_matches
from tests.typed_graphs import hetero, shop

NODES, EDGES = 11, 40
TYPED = {"model": "gkat", "progress": False}


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def routed(request):
    """A typed graph, and the dense [routes, N, N] mean along each route. Edges repeat, and some
    have no weight, no relation or both relations."""
    torch.manual_seed(0)
    types, flags = torch.randint(2, (NODES,)), torch.randint(2, (EDGES, 2))
    weight = torch.rand(EDGES, dtype=torch.float64) * (torch.arange(EDGES) > 2)
    graph = gkat.Graph(torch.randint(NODES - 1, (2, EDGES)), NODES, weight)
    x, typing = torch.eye(2)[types], Typing((0, 1), (0, 1), request.param)
    routes = tuple(map(tuple, typing.commonest(x, graph, flags, 7)))
    assert routes[-1] == OTHERS
    dense = torch.zeros(len(routes), NODES, NODES, dtype=torch.float64)
    for pair, own, value in zip(graph.edge_index.T.tolist(), flags, weight, strict=True):
        for relation in own.nonzero()[:, 0].tolist() or [2]:
            for back, (source, target) in enumerate([pair, pair[::-1]][: 1 + request.param]):
                route = relation, back, int(types[source]), int(types[target])
                dense[routes.index(route) if route in routes else -1, target, source] += value
    dense /= dense.sum(2, keepdim=True).clamp(min=1e-300)
    return typing._replace(routes=routes).apply(x, graph, flags), dense


def test_the_walk_follows_the_formula(routed):
    graph, means = routed
    kernel = RelationWalk(len(means), heads=3, steps=3).double()
    torch.nn.init.normal_(kernel.logits, std=0.3)
    means, wanted = torch.cat([means, torch.eye(NODES)[None]]), torch.eye(NODES).double()
    for logits in kernel.preferences():
        odds = logits.exp()[:, None] * means.any(2)[..., None]
        wanted = wanted @ torch.einsum("rih,rij->hij", odds / odds.sum(0), means)
    assert_matches(kernel(graph).to_dense(), wanted, [kernel.logits], 1e-10)


def test_the_hop_follows_the_formula(routed):
    graph, means = routed
    hop = RelationHop(5, len(means), 0).double()
    x = torch.randn(NODES, 5, dtype=torch.float64, requires_grad=True)
    wanted = (means @ x @ hop.weight).sum(0)
    assert_matches(hop(x, (graph.bundles, None)), wanted, [x, hop.weight], 1e-10)


@pytest.mark.parametrize("layers", [0, 1])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_learns_the_relation_that_matters_and_is_reopened(layers, tmp_path):
    data, run = shop(users=160), tmp_path / "run"
    del data["user"].x
    settings = {"typed": True, "layers": layers, "lr": 0.03, "label_inputs": False}
    settings |= {"attention": 1, "smoothing": 0} if layers else {"attention": 0, "smoothing": 4}
    fitted = gkat.fit(data, epochs=8, settings=settings, out=run, **TYPED)
    assert fitted.metrics["test"]["accuracy"] > 0.95
    model = gkat.load(run)
    assert model.predict(data).equals(fitted.predict(data))
    weights = model.explain(data, node="user:3")
    assert weights["weight"].sum() == pytest.approx(1, abs=1e-4)
    if not layers:  # Only the walk can have told the relations apart.
        bought = data["user", "buys", "item"].edge_index[1, 3]
        assert weights["node"][0] == f"item:{bought}"
        likeliest = re.search(r"meta-paths are: (.*?) \(", (run / "report.html").read_text("utf-8"))
        assert set(re.findall(r"–(\w+)–", likeliest[1])) == {"buys"}


def test_the_direction_of_a_relation_counts():
    rng = np.random.default_rng(0)
    x, (follows, knows) = rng.choice([-1.0, 1.0], 120), (rng.permutation(120) for _ in range(2))
    every = np.arange(120)
    data = hetero(
        {"user": {"x": torch.tensor(x[:, None]), "y": torch.tensor(x[follows] > 0).long()}},
        {
            ("user", "follows", "user"): torch.tensor(np.stack([every, follows])),
            ("user", "knows", "user"): torch.tensor(np.stack([every, knows])),
        },
    )
    settings = {"typed": True, "layers": 1, "attention": 0, "smoothing": 0, "label_inputs": False}
    assert gkat.fit(data, epochs=6, settings=settings, **TYPED).metrics["test"]["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("relations", "options", "message"),
    [
        (1, {}, "several node types or relations"),
        (2, {"kernel": "adjacency"}, "takes no kernel"),
        (
            2,
            {"settings": {"typed": True, "batch_nodes": 4}},
            "need the gkat model with typed=false",
        ),
    ],
)
def test_what_cannot_be_typed_is_refused(relations, options, message):
    edges = {("a", name, "a"): [[0, 1], [2, 3]] for name in ("likes", "knows")[:relations]}
    data = hetero({"a": {"x": torch.eye(8), "y": [0, 1] * 4}}, edges)
    with pytest.raises(InputError, match=message):
        gkat.fit(data, **{"settings": {"typed": True}} | options, **TYPED)
