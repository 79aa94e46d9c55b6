"""Mini-batches and layer-wise prediction, against the model on the whole graph in float64."""

import copy

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from gkat import Graph
from gkat.data import Target, memmap
from gkat.nn import GKAT
from gkat.training import baselines
from gkat.training.label_inputs import LabelInputs
from gkat.training.large.graph import LargeGraph, large_graph
from gkat.training.large.inputs import Spread
from gkat.training.large.layerwise import layer_by_layer
from gkat.training.large.propagation import Spreader
from gkat.training.large.sampler import Sampler
from gkat.training.memory import Memory

N, CPU = 70, torch.device("cpu")
TARGETS = [Target("class", [0, 1, 2]), Target("number", None)]
CASES = {
    "default": {},
    "deep": {"layers": 3, "attention": 2, "channels": 20, "structure": 4},
    "directed": {"directed": True, "structure": 3, "weighted": True, "edge_dim": 3},
    "weighted": {"weighted": True, "edge_dim": 2, "attention": 0, "structure": 2},
    "sparse": {"sparse": True, "label_dim": 0, "structure": 0},
    "no features": {"width": 0},
    "no edges": {"edges": 0, "edge_dim": 2},
    "smoothed": {"layers": 0, "smoothing": 4},
    "smoothed both ways": {"layers": 1, "smoothing": 3, "directed": True, "weighted": True},
}


@pytest.fixture
def case(encoded, monkeypatch):
    """The graph has a hub, loops, lone nodes and weights of zero. Pieces are tiny, and on disk."""
    monkeypatch.setattr(memmap, "PIECE", 64)
    monkeypatch.setattr(Memory, "for_tables", lambda *_: 2000)
    monkeypatch.setattr(Memory, "for_batch", lambda *_: 100_000)

    def build(weighted=False, sparse=False, width=6, edges=150, **options):
        rng, options = np.random.default_rng(0), {"channels": 16, "label_dim": 5} | options
        ends = rng.integers(N - 5, size=(2, edges))
        ends[1, :30] = 0
        ends = np.unique(ends if options.get("directed") else np.hstack([ends, ends[::-1]]), axis=1)
        ends = ends[:, rng.permutation(ends.shape[1])]
        x = (rng.normal(size=(N, width)) * (rng.random((N, width)) < 0.5)).astype(np.float32)
        y = np.stack([rng.integers(3, size=N), rng.normal(size=N)], 1)
        y[rng.random(y.shape) < 0.5] = np.nan
        given = {"edge_index": ends}
        if weighted:
            given["edge_weight"] = (ends.sum(0) % 4 / 2).astype(np.float32)
        if dim := options.get("edge_dim"):
            given["edge_attr"] = rng.normal(size=(ends.shape[1], dim)).astype(np.float32)
        torch.manual_seed(0)
        network = GKAT(width, 4, **options).eval()
        for parameter in network.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
        return network, encoded(csr_array(x) if sparse else x, y, **given)

    return build


def whole(network, data, hidden, method="forward"):
    """`network` is in float64."""

    def double(values):
        return None if values is None else torch.tensor(values, dtype=torch.float64)

    weight = np.ones(data.edge_index.shape[1]) if data.edge_weight is None else data.edge_weight
    graph, labels = Graph(torch.tensor(data.edge_index), N, double(weight)), None
    if network.embedding.label_dim:
        labels = LabelInputs(data.y, TARGETS, CPU).without(hidden).double()
    x = data.x if isinstance(data.x, np.ndarray) else data.x.toarray()
    return getattr(network, method)(double(x), graph, double(data.edge_attr), labels)


def sampled(network, data, rows, hidden, fanout, seed=0):
    graph = large_graph(data, network.directed, Memory.of())
    spread = Spread(graph, data.y, TARGETS, hidden) if network.embedding.label_dim else None
    return Sampler(network, data, graph, fanout).batch(rows, spread, [seed]).whole(network)


def close(found, wanted, tolerance=1e-5):
    limit = tolerance * max(float(wanted.detach().abs().max()), 1) if wanted.numel() else 0
    torch.testing.assert_close(found.double(), wanted, rtol=0, atol=limit)


@pytest.mark.parametrize("method", ["forward", "embed"])
@pytest.mark.parametrize("name", CASES)
def test_layer_by_layer_is_the_whole_graph(case, name, method):
    network, data = case(**CASES[name])
    exact, known = copy.deepcopy(network).double(), data.y if network.embedding.label_dim else None
    wanted = whole(exact, data, np.empty(0, int), method).detach()
    for rows in LabelInputs(data.y, TARGETS, CPU).folds():
        wanted[rows] = whole(exact, data, rows, method).detach()[rows]
    close(layer_by_layer(network, data, TARGETS, known, Memory.of(), method == "embed"), wanted)


@pytest.mark.parametrize("name", [name for name in CASES if "smoothing" not in CASES[name]])
def test_a_batch_with_every_neighbour_has_the_whole_graphs_values_and_gradients(case, name):
    network, data = case(**CASES[name])
    exact, rows = copy.deepcopy(network).double(), np.array([N - 1, 0, 17, 5])
    hidden = next(LabelInputs(data.y, TARGETS, CPU).folds())
    found, wanted = sampled(network, data, rows, hidden, N), whole(exact, data, hidden)[rows]
    close(found, wanted)
    (found.square().sum() + wanted.square().sum()).backward()
    for own, other in zip(network.parameters(), exact.parameters(), strict=True):
        if other.grad is not None:
            close(own.grad, other.grad, 1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_sampled_neighbours_give_the_true_weights_on_average(case, weighted):
    graph = LargeGraph(case(weighted=weighted, directed=True)[1], True, Memory.of())

    def hub(repeats, fanout):
        found = graph.hop(0, np.zeros(repeats, np.int64), fanout)
        assert len(found.nodes) <= repeats * (fanout + 1)
        return np.stack([np.bincount(found.nodes, v, N) / repeats for v in found.values.T])

    np.testing.assert_allclose(hub(20_000, 3), hub(1, N), atol=0.01)


@pytest.mark.parametrize("directed", [False, True])
def test_sampled_smoothing_is_right_on_average(case, directed):
    network, data = case(layers=0, smoothing=4, label_dim=0, weighted=True, directed=directed)
    rows = np.arange(N)
    found = sum(sampled(network, data, rows, None, 1, seed) for seed in range(100)) / 100
    close(found, whole(network.double(), data, None), 0.03)


@pytest.mark.parametrize("directed", [False, True])
def test_label_propagation_is_the_same_on_a_large_graph(case, directed):
    data = case(weighted=True, directed=directed)[1]
    signal = np.random.default_rng(0).random((N, 3), np.float32)
    found = Spreader(LargeGraph(data, directed, Memory.of())) @ signal
    np.testing.assert_allclose(found, baselines._spreader(data) @ signal, atol=1e-6)
