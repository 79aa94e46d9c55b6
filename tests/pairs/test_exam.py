"""The scores and the baselines, against loops over one link at a time."""

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from gkat.data import TEST
from gkat.runs.link_calibration import Calibration
from gkat.tasks.bootstrap import DRAWS
from gkat.tasks.pairs.base import View
from gkat.tasks.pairs.cells import Cells
from gkat.tasks.pairs.exam import Exam, baseline_values
from tests.pairs.graphs import communities, prepared


@pytest.fixture(scope="module")
def case():
    task = prepared(edges=communities(120, 4, 0.3), task="links")[2]
    return task, Exam.of(task.parts.held_out(TEST), 0)


def test_the_scores_are_their_definitions(case):
    exam = case[1]
    truth = np.concatenate([exam.y, exam.link])
    values = (truth + np.random.default_rng(0).normal(size=len(truth))).round(1)  # with ties
    (pool, listed), found = np.split(values, [len(exam.y)]), exam.scores(values)
    links, others = pool[exam.y == 1], pool[exam.y == 0]

    def rank(value, rivals):
        return 1 + (rivals > value).sum() + (rivals == value).sum() / 2

    hard, recalls, gains = [], [], []
    for source in np.unique(exam.listed[0]):
        own = exam.listed[0] == source
        hard += [(value, listed[own & exam.hard]) for value in listed[own & exam.link]]
        offered = np.flatnonzero(own & exam.candidate)
        hits = exam.link[sorted(offered, key=lambda place: -listed[place])[:20]]
        worth, wanted = 1 / np.log2(np.arange(2, 22)), (own & exam.link).sum()
        recalls.append(hits.sum() / wanted)
        gains.append(hits @ worth / worth[:wanted].sum())
    assert {name: found[name] for name in found[DRAWS]} == pytest.approx(
        {
            "auc": roc_auc_score(exam.y, pool),
            "ap": average_precision_score(exam.y, pool),
            "mrr": np.mean([1 / rank(value, others) for value in links]),
            **{f"hits@{k}": np.mean(links > np.sort(others)[-k]) for k in (20, 50)},
            "hits@100": None,  # There are fewer non-links.
            "hard_auc": np.mean([1 - (rank(*own) - 1) / len(own[1]) for own in hard]),
            "hard_mrr": np.mean([1 / rank(*own) for own in hard]),
            "hard_hits@10": np.mean([(rivals >= value).sum() < 10 for value, rivals in hard]),
            "recall@20": np.mean(recalls),
            "ndcg@20": np.mean(gains),
        }
    )


def test_hard_negatives_are_near_and_no_links(case):
    task, exam = case
    hard, graph = exam.listed[:, exam.hard], exam.part.graph
    assert not task.graph.links[hard[0], hard[1]].any()
    assert graph.common(hard)[:, 0].mean() > 2 * graph.common(exam.part.non_links)[:, 0].mean()


def test_the_baselines_are_those_of_networkx(case):
    graph, pairs = case[1].part.graph, case[1].part.links
    twin = nx.Graph(graph.index.T.tolist())
    step = graph.adjacency.toarray() / graph.strength[:, None]
    pagerank = sum(np.linalg.matrix_power(0.85 * step, power) for power in range(9))
    wanted = [
        [len(nx.common_neighbors(twin, a, b)), shared, pagerank[a, b] + pagerank[b, a], liked]
        for a, b, shared in nx.resource_allocation_index(twin, pairs.T.tolist())
        for liked in [(twin.degree[a] + 1) * (twin.degree[b] + 1)]
    ]
    np.testing.assert_allclose(baseline_values(View(graph, None, pairs)), wanted, rtol=1e-3)


def test_cells_find_most_of_the_best_products_in_a_part_of_the_vectors():
    rng = np.random.default_rng(0)
    vectors = (
        rng.normal(size=(40, 16))[np.arange(3000) % 40] + rng.normal(0, 0.2, (3000, 16))
    ).astype("f4")
    cells = Cells(vectors, np.arange(3000))
    best = np.argsort(-vectors[:100] @ vectors.T)[:, :10]
    assert np.mean(list(map(np.isin, best, cells.nearest(vectors[:100], 10)))) > 0.9
    assert sum(sorted(map(len, cells.members))[-6:]) < 1500


def test_calibration_adds_the_reconstruction_only_where_it_ranks_better():
    rng, y = np.random.default_rng(0), np.arange(4000.0) % 2
    clear, blurred = (2 * y - 1 + rng.normal(0, spread, 4000) for spread in (1, 3))
    assert Calibration.fit(blurred, lambda: clear, y).low_rank > 0
    found = Calibration.fit(5 * clear + 3, lambda: blurred, y)
    assert found.low_rank == 0
    np.testing.assert_allclose(found(5 * clear + 3, None), 2 * clear, rtol=0.1, atol=0.1)


def test_the_reconstruction_fills_the_holes_of_dense_blocks():
    graph = prepared(edges=communities(60, 3, 0.9, 0), task="links")[0].graph
    pairs = np.argwhere(~graph.links.toarray() & ~np.eye(60, dtype=bool)).T
    inside, found = pairs[0] % 3 == pairs[1] % 3, graph.low_rank(pairs)
    assert found[inside].min() > 0.2 and np.abs(found[~inside]).max() < 0.1
