"""No pair is answered on a graph, or beside labels, that give it away."""

import numpy as np
import polars as pl
import pytest

import gkat
from gkat.data import TEST, TRAIN, VAL
from gkat.models.pairs.table import joined, tables
from gkat.tasks.pairs.base import View
from gkat.tasks.pairs.negatives import distinct_non_links, log_rate, to_learn_from
from tests.pairs.graphs import TREES, communities, frame, payments, prepared, tastes

EDGES = communities()
TURNED = EDGES.select(source="target", target="source")
DAYS = np.random.default_rng(0).permutation(len(EDGES))
LINKS = {
    "plain": {"edges": EDGES},
    "both ways, repeated": {"edges": pl.concat([EDGES, TURNED, EDGES[::3]])},
    "directed": {"edges": pl.concat([EDGES, TURNED[::2]]), "directed": True},
    "weighted": {"edges": EDGES.with_columns(weight=DAYS)},
    "bipartite": {"edges": tastes()},
    "by time": {
        "edges": pl.concat([EDGES.with_columns(day=DAYS), TURNED.with_columns(day=DAYS + 30)]),
        "split_by": "day",
    },
}


def is_link(graph, pairs):
    return graph.links[pairs[0], pairs[1]]


@pytest.mark.parametrize("case", LINKS)
def test_a_link_is_never_in_the_graph_that_it_is_asked_on(case):
    task, _, examples, parts = prepared(task="links", **LINKS[case])
    val, test = (examples.parts.held_out(part) for part in (VAL, TEST))
    for view in examples.views(None, np.arange(len(parts))):
        y = examples.y[view.rows, 0]
        assert 0 < y.mean() < 1 and not is_link(view.graph, view.pairs).any()
        assert is_link(task.graph, view.pairs[:, y == 1]).all()
        assert not is_link(view.graph, np.hstack([val.links, test.links])).any()
        assert view.graph.domain.holds(view.pairs).all()
        if not task.data.directed:  # The walks have no trace of it either.
            assert not view.by_steps[:, 1].any()
    assert is_link(test.graph, val.links).all() and not is_link(test.graph, test.links).any()
    assert not is_link(task.graph, np.hstack([val.non_links, test.non_links])).any()
    assert test.non_links.shape == test.links.shape == np.unique(test.non_links, axis=1).shape


def test_under_a_split_by_time_positives_are_later_than_their_graph():
    task, _, examples, _ = prepared(
        edges=EDGES.with_columns(day=DAYS), task="links", split_by="day"
    )
    day = dict(zip(task.graph.domain.keys(task.graph.index), DAYS, strict=True))
    assert len(examples.questions) == 4
    for graph, pairs, y in examples.questions:
        seen, asked = (
            [day[k] for k in graph.domain.keys(p)] for p in (graph.index, pairs[:, y > 0])
        )
        assert max(seen) < min(asked)


def test_other_test_links_give_the_same_model():
    parts = np.resize(["train"] * 3 + ["val"], len(EDGES))
    known, nodes = (
        EDGES.with_columns(split=parts),
        pl.DataFrame({"id": [f"n{i}" for i in range(80)]}),
    )
    found = []
    for seed in (1, 2):
        test = communities(seed=seed).join(EDGES, ["source", "target"], "anti")
        edges = pl.concat([known, test.with_columns(split=pl.lit("test"))])
        model = gkat.fit(gkat.read(edges=edges, nodes=nodes, task="links"), **TREES)
        found.append(model.predict(gkat.read(edges=EDGES, nodes=nodes), top=3))
    assert found[0].equals(found[1])


def test_on_coin_flips_nothing_is_learnt():
    tosses = np.triu(np.random.default_rng(0).random((250, 250)) < 0.1, 1)
    scores = gkat.fit(frame(np.argwhere(tosses)), task="links", **TREES).metrics["test"]
    assert scores["auc"] == pytest.approx(0.5, abs=3 * (6 * scores["rows"]) ** -0.5)


@pytest.mark.parametrize("case", ["plain", "directed", "weighted", "bipartite"])
def test_the_rate_of_a_negative_is_how_often_it_is_drawn(case):
    graph, rng = prepared(task="links", **LINKS[case])[0].graph, np.random.default_rng(0)
    links, positives = np.unique(graph.domain.keys(graph.index)), 400_000
    every = distinct_non_links(graph.domain, links, 10**6, rng)
    assert every.shape[1] == graph.domain.size - len(links)
    drawn = graph.domain.keys(to_learn_from(graph, links, positives, every[:, :0], rng))
    counts = np.bincount(drawn, minlength=graph.size**2)[graph.domain.keys(every)]
    rates = np.exp(log_rate(graph, every, View(graph, None, every).by_steps))
    expected = positives * rates / every.shape[1]
    assert rates.max() > 5 * rates.min()
    assert np.mean((counts - expected) ** 2 / expected) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("flags", [{}, {"directed": True}, {"split_by": "time:day"}])
def test_an_edge_never_sees_its_own_label(flags):
    task, split = prepared(edges=payments(300), target="fraud", **flags)[2:]
    known, rows = np.where(split[:, None] == TRAIN, task.y, np.nan), np.arange(300)
    before = joined(tables(task, known))
    assert sorted(before.rows) == rows.tolist()
    row = np.flatnonzero(split == TRAIN)[100]
    known[row] = 1 - known[row]
    changed = before.rows[(joined(tables(task, known)).values != before.values).any(axis=1)]
    assert len(changed) and row not in changed
    assert changed.min() > row or "split_by" not in flags


@pytest.mark.parametrize("twins", [TURNED, TURNED[:-30]], ids=["all", "most"])
def test_a_row_and_its_twin_are_held_out_together(twins):
    edges = pl.concat(own.with_columns(y=DAYS[: len(own)] % 2) for own in (EDGES, twins))
    task, split = prepared(edges=edges, target="y")[2:]
    assert np.array_equal(split[: len(twins)], split[len(EDGES) :])
    for view in task.views(task.y, np.arange(len(edges))):
        asked = set(map(frozenset, view.pairs.T.tolist()))
        assert asked.isdisjoint(map(frozenset, view.labels.pairs.T.tolist()))
