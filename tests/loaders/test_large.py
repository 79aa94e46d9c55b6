"""Mini-batches and layer-wise prediction, against the model on the whole graph in float64."""

import copy

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from gkat import Graph
from gkat.data import Target, memmap
from gkat.kernels import Adjacency, Kernel, MultiScale
from gkat.kernels.rows import Rows
from gkat.loaders.graph_store import GraphStore, StoredAdjacency, store_of
from gkat.loaders.layerwise import layer_by_layer
from gkat.loaders.masked_labels import MaskedLabels, SpreadLabels, folds, labelled_rows
from gkat.loaders.memory import Memory
from gkat.loaders.sampler import Sampler
from gkat.masks import SparseMask
from gkat.nn import GKAT, LabelAttention
from gkat.tasks import objectives_of
from gkat.tasks.baselines import normalised_adjacency
from tests.builders import encoded, task_of

N, CPU = 70, torch.device("cpu")
TARGETS = [Target("class", [0, 1, 2]), Target("number", None)]


class Previous(Kernel):
    """A user's kernel, with a feature map: each node attends to itself and to the one before."""

    def forward(self, graph):
        own = torch.eye(N, dtype=graph.dtype)
        return SparseMask(graph, own + 3 * own.roll(-1, 1))

    def rows(self, store, nodes):
        columns = np.stack([nodes, (nodes - 1) % N], 1).ravel()
        weights = np.tile(np.float32([[1], [3]]), (len(nodes), 1))
        return Rows(2 * np.arange(len(nodes) + 1), columns, weights)


CASES = {
    "default": {},
    "deep": {"layers": 3, "attention": 2, "channels": 20, "structure": 4},
    "directed": {"directed": True, "structure": 3, "weighted": True, "edge_dim": 3},
    "weighted": {"weighted": True, "edge_dim": 2, "attention": 0, "structure": 2},
    "sparse": {"sparse": True, "label_dim": 0, "structure": 0},
    "no features": {"width": 0},
    "no edges": {"edges": 0, "edge_dim": 2},
    "adjacency": {"kernel": Adjacency(), "weighted": True, "directed": True, "attention": 2},
    "no self-loops": {"kernel": Adjacency(self_loops=False)},
    "a user's kernel": {"kernel": Previous()},
    "smoothed": {"layers": 0, "smoothing": 4},
    "smoothed both ways": {"layers": 1, "smoothing": 3, "directed": True, "weighted": True},
    "multi-scale": {"layers": 3, "attention": 0, "multi_scale": 1},
    "multi-scale by weight": {"multi_scale": 1, "directed": True, "weighted": True},
    "multi-scale by length": {"kernel": MultiScale(4, 0, weights="length"), "weighted": True},
    "normalised, with quantiles": {"norm": True, "numeric": [0, 3]},
    "label attention": {"attends": True, "attention": 0, "layers": 1},
    "directed label attention": {"attends": True, "directed": True, "weighted": True},
}


@pytest.fixture
def case(monkeypatch):
    """The graph has a hub, loops, lone nodes and weights of zero. Chunks are tiny, and on disk."""
    monkeypatch.setattr(memmap, "PIECE", 64)
    monkeypatch.setattr(Memory, "for_tables", lambda *_: 2000)
    monkeypatch.setattr(Memory, "for_batch", lambda *_: 100_000)

    def build(weighted=False, sparse=False, width=6, edges=150, attends=False, **options):
        rng, options = np.random.default_rng(0), {"channels": 16, "label_dim": 5} | options
        pairs = rng.integers(N - 5, size=(2, edges))
        pairs[1, :30] = 0
        pairs = np.unique(
            pairs if options.get("directed") else np.hstack([pairs, pairs[::-1]]), axis=1
        )
        pairs = pairs[:, rng.permutation(pairs.shape[1])]
        x = (rng.normal(size=(N, width)) * (rng.random((N, width)) < 0.5)).astype(np.float32)
        y = np.stack([rng.integers(3, size=N), rng.normal(size=N)], 1)
        y[rng.random(y.shape) < 0.5] = np.nan
        given = {"edge_index": pairs}
        if weighted:
            given["edge_weight"] = (pairs.sum(0) % 4 / 2).astype(np.float32)
        if dim := options.get("edge_dim"):
            given["edge_attr"] = rng.normal(size=(pairs.shape[1], dim)).astype(np.float32)
        torch.manual_seed(0)
        if attends:
            options |= {"label_dim": 0, "label_attention": LabelAttention(16, [3, 1])}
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
        labels = MaskedLabels(data.y, objectives_of(TARGETS), CPU).without(hidden).double()
    if network.label_attention is not None:
        labels = network.label_attention.encoded(double(data.y))
    x = data.x if isinstance(data.x, np.ndarray) else data.x.toarray()
    return getattr(network, method)(double(x), graph, double(data.edge_attr), labels)


def sampled(network, data, rows, hidden, fanout, seed=0):
    store, task = store_of(data, network.directed, Memory.of()), task_of(data, TARGETS)
    labels = None
    if network.embedding.label_dim:
        labels = SpreadLabels.of(store, data.y, task.objectives, hidden)
    sampler = Sampler(network, task, store, fanout, data.y)
    return network(*sampler.batch(rows, sampler.sample(rows, [seed]), labels).inputs)


def close(found, wanted, tolerance=1e-5):
    limit = tolerance * max(float(wanted.detach().abs().max()), 1) if wanted.numel() else 0
    torch.testing.assert_close(found.double(), wanted, rtol=0, atol=limit)


@pytest.mark.parametrize("method", ["forward", "embed"])
@pytest.mark.parametrize("name", CASES)
def test_layer_by_layer_is_the_whole_graph(case, name, method):
    network, data = case(**CASES[name])
    exact = copy.deepcopy(network).double()
    known = data.y if network.embedding.label_dim or network.label_attention else None
    wanted = whole(exact, data, np.empty(0, int), method).detach()
    for rows in folds(labelled_rows(data.y)):
        wanted[rows] = whole(exact, data, rows, method).detach()[rows]
    close(
        layer_by_layer(network, task_of(data, TARGETS), known, Memory.of(), method == "embed"),
        wanted,
    )


@pytest.mark.parametrize("name", [name for name in CASES if "smoothing" not in CASES[name]])
def test_a_batch_with_every_neighbour_has_the_whole_graphs_values_and_gradients(case, name):
    network, data = case(**CASES[name])
    exact, rows = copy.deepcopy(network).double(), np.array([N - 1, 0, 17, 5])
    hidden = next(folds(labelled_rows(data.y)))
    found, wanted = sampled(network, data, rows, hidden, N), whole(exact, data, hidden)[rows]
    close(found, wanted)
    (found.square().sum() + wanted.square().sum()).backward()
    for own, other in zip(network.parameters(), exact.parameters(), strict=True):
        if other.grad is not None:
            close(own.grad, other.grad, 1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_sampled_neighbours_give_the_true_weights_on_average(case, weighted):
    graph = GraphStore(case(weighted=weighted, directed=True)[1], True, Memory.of())

    def hub(repeats, fanout):
        found = graph.hop(0, np.zeros(repeats, np.int64), fanout).rows
        assert len(found.nodes) <= repeats * (fanout + 1)
        return np.stack([np.bincount(found.nodes, v, N) / repeats for v in found.values.T])

    np.testing.assert_allclose(hub(20_000, 3), hub(1, N), atol=0.01)


def test_sampled_cells_give_the_true_mask_on_average(case):
    data, kernel = case()[1], MultiScale(2, 0, smallest=3).eval()
    store, nodes, found = GraphStore(data, False, Memory.of()), np.arange(N), torch.zeros(N, N, 2)
    for seed in range(400):
        rows = kernel.rows(store.view(2, lambda seed=seed: seed), nodes)
        places = nodes.repeat(np.diff(rows.ptr)), rows.nodes
        weights = rows.weigh(torch.from_numpy(rows.values)).detach()
        found.index_put_(tuple(map(torch.from_numpy, places)), weights, accumulate=True)
    wanted = kernel(Graph(torch.tensor(data.edge_index), N)).to_dense().permute(1, 2, 0)
    close(found / found.sum(1, True), (wanted / wanted.sum(1, True)).double(), 0.03)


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
    found = StoredAdjacency(GraphStore(data, directed, Memory.of())) @ signal
    np.testing.assert_allclose(found, normalised_adjacency(data) @ signal, atol=1e-6)
