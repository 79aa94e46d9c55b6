"""What the trees are given, against the dense formulas in float64."""

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge as Reference

from gkat.data import TRAIN, Target
from gkat.loaders.memory import Memory
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.of_graphs import subtree_counts
from gkat.models.trees.of_nodes import NodeFeatures
from gkat.models.trees.ridge import Examples, Ridge
from tests.builders import encoded, job_of, one_graph, task_of

SIZE = 40
NUMBER = Target("y", None, 0.0, 1.0)


@pytest.fixture(params=[None, "600MB"], ids=["in memory", "on disk"])
def graph(request, monkeypatch):
    """Weighted and directed, with nodes that no edge leads to. Gives the features and P."""
    if request.param:
        monkeypatch.setattr(Memory, "for_tables", lambda *_: 0)
        monkeypatch.setattr("gkat.data.memmap.PIECE", 64)
    rng = np.random.default_rng(0)
    weights = rng.random((SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.06)
    target, source = weights.nonzero()
    data = encoded(
        rng.normal(size=(SIZE, 2)).astype(np.float32),
        rng.normal(size=SIZE),
        edge_index=np.stack([source, target]),
        edge_weight=weights[target, source].astype(np.float32),
    )
    task = task_of(data, [NUMBER])
    task.encoder.weighted = True
    features = NodeFeatures(task, TreesConfig(gathered=2, tree_steps=4), Memory.of(request.param))
    assert not weights.any(axis=1).all()
    return features, weights, weights / weights.sum(axis=1, keepdims=True).clip(1e-30)


def scales(step):
    power = [np.linalg.matrix_power(step, n) for n in range(5)]
    return power[1], power[2], (power[3] + power[4]) / 2


def test_means_and_extremes(graph):
    features, weights, step = graph
    own, _, *gathered = map(features.kept, features.plain(np.arange(2)))
    x = np.column_stack([own, np.log1p((weights > 0).sum(axis=1))])

    def extremes(rows):
        both = [
            np.c_[r.min(0), r.max(0)].ravel() if len(r) else np.zeros(2 * r.shape[1]) for r in rows
        ]
        return np.array(both)

    one, two, four = (walk @ x for walk in scales(step))
    of_nodes, of_edges = (x[w > 0] for w in weights), (w[w > 0, None] for w in weights)
    wanted = one, x - one, two, four, extremes(of_nodes), extremes(of_edges)
    np.testing.assert_allclose(np.hstack(gathered), np.hstack(wanted), atol=1e-5)


def test_label_means_and_errors(graph):
    features, _, step = graph
    y, known = features.data.y, np.arange(SIZE)[:, None] % 3 > 0
    linear = np.linspace(-1, 1, SIZE, dtype=np.float32)[:, None]
    *found, reached = map(features.kept, features.labelled(np.where(known, y, np.nan), linear))
    for block, walk in zip(found, scales(step), strict=True):
        share = walk @ known
        label, error = (walk @ (known * own) / share.clip(1e-30) for own in (y, y - linear))
        wanted = share, np.where(share > 0, label, linear), error
        np.testing.assert_allclose(block, np.hstack(wanted), atol=1e-5)
    np.testing.assert_array_equal(reached > 0, sum(scales(step)) @ known > 0)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_each_ridge_model_is_the_exact_one_without_its_fold(form, monkeypatch):
    monkeypatch.setattr("gkat.models.trees.ridge._SETTLED", 1e-12)
    rng = np.random.default_rng(0)
    x = (rng.normal(1, 2, (90, 30)) * (rng.random((90, 30)) < 0.08)).astype(np.float32)
    y, fold = (x @ rng.normal(size=(30, 2)) + 3).astype(np.float32), np.arange(90) % 3
    y[::4, 1] = np.nan
    ridge = Ridge.fit(Examples(form(x), y), fold, 3, Examples(form(x[:0]), y[:0]))
    for model, target in np.ndindex(4, 2):
        rows = (fold != model - 1) & ~np.isnan(y[:, target])
        exact = Reference(alpha=0.3 * x.var(axis=0).sum()).fit(
            x[rows].astype(float), y[rows, target]
        )
        found = ridge.predict(form(x), model)[:, target]
        np.testing.assert_allclose(found, exact.predict(x), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_ridge_stays_finite_where_a_few_steps_solve_it(seed):
    rng = np.random.default_rng(seed)
    x = np.eye(7, dtype=np.float32)[rng.choice(7, 5000, p=[0.5, 0.1, 0.15, 0.15, 0.07, 0.02, 0.01])]
    y = (rng.random((5000, 1)) < 0.2).astype(np.float32)
    ridge = Ridge.fit(Examples(x, y), np.arange(5000) % 10, 10, Examples(x, y))
    assert np.abs(x @ ridge.weight + ridge.bias[:, None] - 0.2).max() < 0.2


def test_no_training_row_is_shown_its_own_label(monkeypatch):
    def table(flipped=None):
        job, seen = job_of(one_graph(), model="trees"), []
        problem = job.problem
        problem.task.y[problem.split != TRAIN] = np.nan  # or they would choose the penalty
        if flipped is not None:
            problem.task.y[problem.train.rows[flipped]] = (
                1 - problem.task.y[problem.train.rows[flipped]]
            )
        trees, _ = job.train(job.candidates[0], 0, seen.append)
        trees.columns = np.arange(1)
        known = problem.training_labels()
        return trees._table(problem.task, known, problem.memory).rows(problem.train.rows)

    before = table()
    for row in (0, 7, 20):
        after = table(row)
        np.testing.assert_allclose(after[row], before[row], atol=1e-6)
        assert not np.allclose(after, before)


def test_subtree_counts_tell_graphs_apart_and_ignore_their_numbering():
    graphs = nx.path_graph(6), nx.Graph([(3, 0), (0, 5), (5, 1), (1, 4), (4, 2)]), nx.star_graph(5)
    edges = np.hstack([np.array(g.to_directed().edges).T + 6 * i for i, g in enumerate(graphs)])
    data = encoded(np.ones((18, 1)), np.zeros(3), edge_index=edges, batch=np.arange(18) // 6)
    path, renumbered, star = subtree_counts(data).toarray()
    assert (path == renumbered).all() and (path != star).any()
