"""Explanations and embeddings, against the networks that they describe."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import gkat
from gkat.data import TRAIN, Encoder
from gkat.explain.explanation import Question
from gkat.io import as_dataset
from gkat.kernels.catalogue import KERNELS
from gkat.loaders.whole import one_row
from gkat.models import MODELS as FAMILIES
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.nn import GKATConv
from gkat.report import explanation_graph as layout
from gkat.runs.run import Run
from gkat.tasks import objectives_of
from gkat.training.callbacks import Callbacks
from gkat.training.device import CPU, seeded
from tests.datasets import from_arrays

SMOOTHED = {"layers": 0, "attention": 0, "smoothing": 10}
MODELS = [{}, {"model": "paper"}, {"model": "graphormer", "kernel": "shortest-path"}]


def tree(size, seed=0, directed=False):
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph(y=seed / 7) if directed else nx.Graph(y=seed / 7)
    graph.add_nodes_from((n, {"a": rng.normal(), "c": "uvw"[n % 3]}) for n in range(size))
    graph.add_edges_from((int(rng.integers(n)), n) for n in range(1, size))
    return graph


NODES = as_dataset(tree(12), target="c")
GRAPHS = as_dataset([tree(size, size) for size in (3, 5, 1, 12, 6, 4, 7)], target="y")


def untrained(data, members=1, **fields):
    """Random weights need explaining as much as learned ones do, and cost nothing."""
    encoder, split = Encoder.fit(data, 0)
    family, labels = FAMILIES[fields.get("model", "gkat")], None
    config = family.config_type(**{"channels": 8, "heads": 2} | fields)
    with seeded(0, CPU):
        model = Ensemble([family(config, encoder) for _ in range(members)])
    model.load_state(model.state())
    if config.takes_labels:
        encoded = encoder.transform(data)
        known = np.where(split[:, None] == TRAIN, encoded.y, np.nan)
        labels = KnownLabels.of(data.keys, encoded, known)
    return Run(model, config, encoder, 0, labels)


def network_of(run):
    return run.model.members[0].network


def explain(run, data, row):
    return gkat.Model(run)._explained(data, Question(row, effects=False, weights=True), "auto")


def batch_of(run, data, row):
    task, known, *_ = run.inputs(data, "auto", Callbacks())
    return one_row(run.model.members[0].graphs(task), known, row)


def through(network, batch):
    return batch.picked(network(*batch.inputs))


def watched(run, data, row):
    """Each attention layer with its arguments and output."""
    calls, convs = [], [part for part in network_of(run).modules() if isinstance(part, GKATConv)]
    hooks = [conv.register_forward_hook(lambda *call: calls.append(call)) for conv in convs]
    through(network_of(run), batch_of(run, data, row))
    for hook in hooks:
        hook.remove()
    return calls


def spread(table, size, columns):
    """[size, columns] by node, with a virtual node last."""
    values = np.zeros((size, len(columns)), np.float32)
    values[table["node"].fill_null(size - 1)] = table.select(columns).to_numpy()
    return torch.from_numpy(values)


def vectors(table):
    return torch.tensor(table.select("^embedding_.*$").to_numpy())


def kernel(name):
    return {"kernel": name, "kernel_options": {"shape": [3, 4]} if name == "grid" else {}}


@pytest.mark.parametrize("fields", [*MODELS[1:], {"label_inputs": True}, *map(kernel, KERNELS)])
def test_weights_sum_to_one_and_reproduce_each_layers_output(fields):
    run = untrained(NODES, **fields)
    row = int(run.labels.ids[0]) if run.labels else 4
    whole, calls = explain(run, NODES, row), watched(run, NODES, row)
    found = whole.attended
    heads = spread(found.table, len(calls[0][2]), found.details)
    assert torch.allclose(heads.abs().sum(0), torch.ones(2 * len(calls)), atol=1e-5)
    for weights, (conv, (x, _), output) in zip(heads.split(2, 1), calls, strict=True):
        values = conv.lin_value(x).unflatten(1, (2, -1))
        assert torch.allclose(
            (weights[..., None] * values).sum(0).flatten(), output[row], atol=1e-4
        )
    assert np.allclose(found.table["weight"], found.table[found.details].mean_horizontal())
    assert found.table["weight"].abs().is_sorted(descending=True)
    assert_frame_equal(whole.prediction, gkat.Model(run).predict(NODES)[row], abs_tol=1e-6)


@pytest.mark.parametrize("name", ["random-walk", "adjacency", "laplacian", "diffusion", "complete"])
def test_a_graphs_shares_are_the_mean_of_its_nodes_rows(name):
    run = untrained(GRAPHS, kernel=name)
    found, [(conv, given, _)] = explain(run, GRAPHS, 3), watched(run, GRAPHS, 3)
    pairs, weights = conv.attention_weights(*given, nodes=range(12))
    expected = torch.zeros(12, 2).index_add(0, pairs[0], weights.abs()) / 12
    assert torch.allclose(
        spread(found.attended.table, 12, found.attended.details), expected, atol=1e-5
    )
    assert np.allclose(found.prediction["y_pred"], gkat.Model(run).predict(GRAPHS)["y_pred"][3])


def test_graphormer_gives_the_row_of_the_virtual_node_that_is_read_out():
    run = untrained(GRAPHS, layers=1, **MODELS[2])
    table, [(conv, (x, _), output)] = gkat.Model(run).explain(GRAPHS, 1), watched(run, GRAPHS, 1)
    mixed = spread(table, 6, ["head_1", "head_2"])[..., None] * conv.lin_value(x).view(6, 2, 4)
    assert table["node"].null_count() == 1
    assert torch.allclose(mixed.sum(0).flatten(), output[-1], atol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_smoothing_weights_reproduce_the_output_and_hops_ignore_direction(directed):
    graph = tree(12, directed=directed)
    data = as_dataset(graph, target="c")
    run = untrained(data, **SMOOTHED)
    table, batch = gkat.Model(run).explain(data, 4), batch_of(run, data, 4)
    network = network_of(run)
    own = network.head(
        network.embedding(batch.x, network.embedding.structure(batch.graph, None), None)
    )
    assert torch.allclose(spread(table, 12, ["weight"]).T @ own, through(network, batch), atol=1e-5)
    assert table["c_unsmoothed"].to_list() == ["uvw"[own[n].argmax()] for n in table["node"]]
    assert set(table["kind"]) == {"smoothing"}
    assert dict(table["node", "hops"].rows()) == nx.shortest_path_length(graph.to_undirected(), 4)


@pytest.mark.parametrize("data", [NODES, GRAPHS])
def test_influence_is_the_change_when_a_nodes_state_grows(data):
    run = untrained(data, attention=0)
    with torch.inference_mode():
        table = gkat.Model(run).explain(data, 3)
    batch, network = batch_of(run, data, 3), network_of(run).requires_grad_(False).double()
    batch = replace(batch, x=batch.x.double())
    before, changes, factors = through(network, batch)[0], [], torch.ones(12, 1)
    network.embedding.register_forward_hook(lambda _, __, h: h * factors)
    for factors in 1 + 1e-7 * torch.eye(12).double()[..., None]:  # noqa: B007
        change = through(network, batch)[0] - before
        changes.append(change[0] if data is GRAPHS else change[before.argmax()] - change.mean())
    expected = torch.stack(changes) / torch.stack(changes).abs().sum()
    assert set(table["kind"]) == {"influence"}
    assert torch.allclose(spread(table, 12, ["weight"])[:, 0], expected.float(), atol=1e-4)


def test_an_ensemble_averages_weights_and_joins_embeddings():
    run = untrained(NODES, members=2, attention=2)
    both = gkat.Model(run)
    alone = [gkat.Model(replace(run, model=Ensemble([m]))) for m in run.model.members]
    each = [spread(model.explain(NODES, 4), 12, ["weight"]) for model in alone]
    table = both.explain(NODES, 4)
    assert table.columns[-1] == "model_2_layer_2_head_2"
    assert torch.allclose(spread(table, 12, ["weight"]), sum(each) / 2)
    assert vectors(both.embed(NODES)).equal(torch.cat([vectors(m.embed(NODES)) for m in alone], 1))
    assert_frame_equal(explain(run, NODES, 4).prediction, both.predict(NODES)[4], abs_tol=1e-6)


def test_a_training_node_is_never_shown_its_own_label():
    run = untrained(NODES, label_inputs=True)
    row, labels = int(run.labels.ids[0]), run.labels.labels.copy()
    labels[0] = (labels[0] + 1) % 3
    one = gkat.Model(run)
    other = gkat.Model(replace(run, labels=replace(run.labels, labels=labels)))
    assert one.explain(NODES, row).equals(other.explain(NODES, row))
    same = (vectors(one.embed(NODES)) == vectors(other.embed(NODES))).all(1)
    assert same[row] and not same.all()


@pytest.mark.parametrize(
    ("data", "fields"),
    [(d, f) for d in (NODES, GRAPHS) for f in MODELS]
    + [(NODES, SMOOTHED), (NODES, {"label_inputs": True})],
)
def test_the_head_of_an_embedding_is_the_prediction(data, fields):
    run = untrained(data, **fields)
    table, head = gkat.Model(run).embed(data), network_of(run).head.requires_grad_(False)
    h = vectors(table)
    output = h[:, :-1] @ head.weight.T + h[:, -1:] * head.bias if "smoothing" in fields else head(h)
    predicted = gkat.Model(run).predict(data).select("^(y_pred|c_prob_.*)$").to_numpy()
    assert table.columns[:2] == ["id", "embedding_0"] and table["id"].equals(data.ids)
    assert np.allclose(
        objectives_of(run.encoder.targets).decode(output)[0], predicted.squeeze(), atol=1e-5
    )


def test_a_graph_models_nodes_pool_to_its_embedding():
    model = gkat.Model(untrained(GRAPHS, model="paper"))
    nodes = model.embed(GRAPHS, level="node")
    assert nodes["id", "node"].rows()[2:5] == [(0, 2), (1, 0), (1, 1)]
    pooled = nodes.group_by("id", maintain_order=True).mean()
    assert torch.allclose(vectors(pooled), vectors(model.embed(GRAPHS)), atol=1e-6)
    with pytest.raises(gkat.InputError, match="no embedding of a whole graph"):
        gkat.Model(untrained(NODES)).embed(NODES, level="graph")


def test_a_graphs_nodes_keep_their_names():
    nodes = replace(GRAPHS.nodes, ids=pl.Series([f"n{i}" for i in range(GRAPHS.num_nodes)]))
    data = replace(GRAPHS, nodes=nodes, schema=replace(GRAPHS.schema, graph_column="graph"))
    model = gkat.Model(untrained(data))
    assert sorted(model.explain(data, 1)["node"]) == ["n3", "n4", "n5", "n6", "n7"]
    assert model.embed(data, level="node")["node"].equals(data.nodes.ids)


def test_no_pair_of_a_large_star_is_listed():
    size = 20_000  # Its 4e8 pairs would be refused.
    ends = np.stack([np.zeros(size - 1, np.int64), np.arange(1, size)])
    star = from_arrays(
        size,
        np.hstack([ends, ends[::-1]]),
        pl.Series("id", ["star"]),
        node_columns=pl.DataFrame({"a": np.zeros(size), "c": ["u"] * size}),
        batch=np.zeros(size, np.int64),
    )
    table = gkat.Model(untrained(GRAPHS, kernel="complete")).explain(star, "star")
    assert len(table) == size and table["weight"].sum() == pytest.approx(1, abs=1e-3)


def test_nodes_of_several_tables_and_of_other_components():
    graph = tree(12)
    graph.remove_edges_from(list(graph.edges(11)))
    ids = pl.Series("id", [*"abcdef", *"abcxyz"])
    data = as_dataset(graph, target="c")
    types = pl.Series(["shop"] * 6 + ["user"] * 6)
    data = replace(data, nodes=replace(data.nodes, ids=ids, types=types))
    model = gkat.Model(untrained(data, kernel="complete"))
    hops = dict(model.explain(data, "x")["node", "hops"].rows())
    assert hops["user:x"] == 0 and hops["user:z"] is None
    assert model.explain(data, "user:a").filter(hops=0)["node"].item() == "user:a"
    with pytest.raises(gkat.InputError, match="Name one of 'shop:a', 'user:a'"):
        model.explain(data, "a")


@pytest.mark.parametrize("seed", range(6))
def test_no_two_nodes_overlap_in_a_picture(seed):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(25, 1, seed), nx.path_graph(5))
    links, weights = nx.to_scipy_sparse_array(graph), np.random.default_rng(seed).random(30)
    links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    known = nx.shortest_path_length(graph, 24)
    hops, listed = np.array([known.get(n, np.inf) for n in graph]), weights.argsort()[4:].tolist()
    for drawn in layout.around(links, hops, weights, listed), layout.whole(links, listed):
        radii = np.where(np.isin(drawn.nodes, listed), layout.DISC, layout.DOT)
        gaps = np.linalg.norm(drawn.points[:, None] - drawn.points, axis=2) - radii - radii[:, None]
        assert set(listed) <= set(drawn.nodes)
        assert (gaps[~np.eye(len(radii), dtype=bool)] > 0).all()
