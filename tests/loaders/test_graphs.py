import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from gkat.loaders import graphs as module
from gkat.nn.structure import graph_returns
from tests.builders import encoded, task_of

CPU = torch.device("cpu")
SIZES = np.array([3, 0, 2, 40, 1, 5, 5, 5, 0])


def packed(data, rwse=0):
    return module.PackedGraphs(task_of(data, []), CPU, rwse)


@pytest.fixture(params=[np.asarray, csr_array])
def graphs(request):
    """Paths with shuffled edges. A node's feature is its number; an edge's is its nodes'."""
    batch = np.repeat(np.arange(len(SIZES)), SIZES)
    source = np.random.default_rng(0).permutation(np.flatnonzero(batch[:-1] == batch[1:]))
    edges = np.stack([source, source + 1])
    return encoded(
        request.param(np.arange(len(batch), dtype=np.float32)[:, None]),
        np.zeros(len(SIZES)),
        batch=batch,
        edge_index=edges,
        edge_attr=edges.T.astype(np.float32),
        edge_weight=source + 1.0,
    )


def test_a_batch_holds_its_graphs_in_the_order_asked(graphs):
    rows = np.array([5, 1, 3, 0, 4, 8])
    (batch,) = packed(graphs).batches(rows)
    nodes = batch.x.to_dense()[:, 0].long()
    assert nodes.tolist() == [n for row in rows for n in np.flatnonzero(graphs.batch == row)]
    assert rows[batch.graph.batch.numpy()].tolist() == graphs.batch[nodes].tolist()
    assert batch.graph.num_graphs == len(rows)
    ends = nodes[batch.graph.edge_index]
    assert ends.shape[1] == np.maximum(SIZES[rows] - 1, 0).sum()
    assert ends.T.tolist() == batch.edge_attr.tolist()
    assert ends[1].tolist() == batch.graph.edge_weight.tolist()


def test_batches_are_bounded_in_graphs_and_in_nodes(graphs, monkeypatch):
    monkeypatch.setattr(module, "MAX_NODES", 10)
    rows = np.arange(len(SIZES))
    batches = list(packed(graphs).batches(rows, 4))
    assert np.concatenate([b.rows for b in batches]).tolist() == rows.tolist()
    assert all(len(b.rows) <= 4 for b in batches)
    assert [b.rows.tolist() for b in batches if len(b.x) > 10] == [[3]]


def test_one_row_more_than_a_batch_is_shared_out(graphs):
    assert [len(b.rows) for b in packed(graphs).batches(np.arange(9), 8)] == [5, 4]


def test_sparse_features_stay_sparse_and_the_graph_is_shared():
    unsorted = csr_array((np.float32([1, 2, 3]), [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    source = module.FullGraph(task_of(encoded(unsorted, [0, 1]), []), CPU)
    (first,), (second,) = source.batches(np.array([0])), source.batches(np.array([1]))
    assert first.graph is second.graph
    assert first.x.is_coalesced()
    assert first.x.indices().tolist() == [[0, 0], [0, 2]]
    assert first.x.values().tolist() == [2, 4]


def test_return_probabilities_cut_from_all_graphs_are_those_of_the_batch():
    pairs = np.array([[0, 1], [1, 2], [2, 0], [3, 4], [5, 6], [6, 7]]).T
    parts = {
        "edge_index": np.hstack([pairs, pairs[::-1]]),
        "batch": np.repeat([0, 1, 2], [3, 2, 3]),
    }
    data, rows = encoded(np.ones((8, 1), np.float32), [0, 1, 0], **parts), np.array([2, 0])
    cut, fresh = (next(packed(data, steps).batches(rows)).graph for steps in (4, 0))
    assert graph_returns(cut, 4).equal(graph_returns(fresh, 4))
    assert graph_returns(cut, 4)[:, 1].tolist() == [0, 0, 0, 0.25, 0.25, 0.25]
