"""A service against `predict` on the same files, before and after they grow."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gkat
from gkat.data.ids import SortedIds, by_id
from gkat.loaders import stages
from tests.decisions.bank import QUICK, Bank

NETWORKS = {
    "label means and walks": {"layers": 2, "attention": 1, "label_inputs": True, "structure": 4},
    "label attention": {"layers": 1, "attention": 0, "label_attention": True},
    "appnp": {"layers": 0, "attention": 0, "smoothing": 4, "label_inputs": False},
    "multi-scale": {"layers": 2, "attention": 0, "multi_scale": 1, "label_inputs": False},
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(bank, name="label means and walks", target="status", **reading):
    settings = QUICK | NETWORKS[name]
    return gkat.fit(
        bank.read(target=target, **reading), epochs=1, settings=settings, progress=False
    )


@pytest.fixture(scope="module")
def bank():
    return Bank.of(60)


@pytest.fixture(scope="module")
def model(bank):
    return fit(bank)


def assert_agree(service, wanted, **more):
    """For every node, asked in another order."""
    wanted = wanted.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(service.predict(wanted["id"], **more), wanted, abs_tol=2e-5)


@pytest.mark.parametrize(
    ("name", "directed"),
    [
        *((name, i % 2 > 0) for i, name in enumerate(NETWORKS)),
        ("label attention", False),
        ("appnp", True),
    ],
)
def test_it_agrees_with_predict_as_nodes_and_edges_arrive(bank, name, directed):
    model, new = fit(bank, name, directed=directed), bank.newcomers()
    service = model.serve(bank.read(directed=directed))
    assert_agree(service, model.predict(bank.read(directed=directed)))
    service.add(nodes=new.nodes, edges=new.edges)
    wanted = model.predict((bank + new).read(directed=directed))
    assert_agree(service, wanted)
    before = model.predict(bank.read(directed=directed))
    assert (
        not wanted.join(before, "id")
        .select(
            (pl.col("status_prob_fraud") - pl.col("status_prob_fraud_right")).abs().max() < 1e-3
        )
        .item()
    )


def test_edges_may_come_one_at_a_time_and_a_node_may_change(bank, model):
    service, new = model.serve(bank.read()), bank.newcomers()
    service.add(nodes=new.nodes)
    for name, table in new.edges.items():
        for row in table.iter_slices(3):
            service.add(edges={name: row})
    accounts = bank.nodes["accounts"].with_columns(
        age=pl.when(pl.col("id") == "a7").then(99).otherwise("age")
    )
    service.add(nodes=accounts.filter(id="a7"))
    changed = Bank(bank.nodes | {"accounts": accounts}, bank.edges) + new
    assert_agree(service, model.predict(changed.read(), interval=0.8), interval=0.8)


def test_intervals_of_numbers_agree_too():
    bank = Bank.of(300)
    model = fit(bank, target="age", ignore="status")
    assert_agree(model.serve(bank.read()), model.predict(bank.read(), interval=0.9), interval=0.9)


def test_confirmed_labels_count_as_they_do_in_a_file(bank):
    model = fit(bank, "label attention")
    service, new = model.serve(bank.read()), bank.newcomers()
    service.add(nodes=new.nodes, edges=new.edges, labels={"a1x": "fraud"})
    accounts = (
        (bank + new)
        .nodes["accounts"]
        .with_columns(status=pl.when(pl.col("id") == "a1x").then(pl.lit("fraud")))
    )
    grown = Bank((bank + new).nodes | {"accounts": accounts}, (bank + new).edges).read()
    wanted, without = (model.predict(grown, mode).filter(id="b") for mode in ("all", "auto"))
    assert_agree(service, wanted)
    assert abs(wanted["status_prob_fraud"][0] - without["status_prob_fraud"][0]) > 1e-4
    own = service.predict("a1x")
    service.add(labels=pl.DataFrame({"id": ["a1x"], "status": ["honest"]}))
    assert_frame_equal(service.predict("a1x"), own)  # No node is shown its own label.


def test_far_nodes_catch_up_at_a_refresh(bank, model, monkeypatch):
    monkeypatch.setattr(stages, "NEARBY", 0)
    monkeypatch.setattr(stages, "NEARBY_EACH", 0)
    service, new = model.serve(bank.read()), bank.newcomers()
    service.add(nodes=new.nodes, edges=new.edges)
    wanted = model.predict((bank + new).read())
    with pytest.raises(AssertionError):
        assert_agree(service, wanted)
    service.refresh()
    assert_agree(service, wanted)


def test_a_matrix_and_pairs_grow_a_graph_of_arrays(tmp_path):
    rng = np.random.default_rng(0)
    x, edges = rng.normal(size=(52, 3)).astype(np.float32), rng.integers(50, size=(2, 150))
    more = [(50, 3), (51, 50), (4, 9)]
    np.savez(tmp_path / "old.npz", x=x[:50], edge_index=edges, y=x[:50, 0] > 0)
    np.savez(tmp_path / "new.npz", x=x, edge_index=np.hstack([edges, np.transpose(more)]))
    model = gkat.fit(
        tmp_path / "old.npz", epochs=1, settings=QUICK | NETWORKS["label attention"], progress=False
    )
    service = model.serve(tmp_path / "old.npz")
    service.add(features=x[50:], edges=more)
    assert_agree(service, model.predict(tmp_path / "new.npz"))


def test_two_sets_of_ids_stay_apart_and_edges_bring_their_nodes():
    rng = np.random.default_rng(0)
    users = pl.DataFrame({"user": range(40), "likes": rng.integers(2, size=40)})
    edges = pl.DataFrame({"user": np.arange(160) % 40, "item": rng.integers(12, size=160)})
    more = pl.DataFrame({"user": [3, 5], "item": [12, 12]})
    data = gkat.read(nodes=users, edges=edges, target="likes", bipartite=True)
    model = gkat.fit(data, model="trees", progress=False)
    service = model.serve(data)
    service.add(edges=more)
    wanted = model.predict(gkat.read(nodes=users, edges=pl.concat([edges, more]), bipartite=True))
    found = service.predict(wanted["node table"] + ":" + wanted.to_series())
    assert_frame_equal(found, wanted, abs_tol=2e-5)
    with pytest.raises(gkat.InputError, match="several nodes are '3'"):
        service.predict(3)


def test_a_node_with_far_fewer_neighbours_is_warned_of(bank, model, recwarn):
    service, new = model.serve(bank.read()), bank.newcomers()
    service.add(nodes=new.nodes)
    recwarn.clear()
    service.predict(["a3", "d-new"])  # A device has no prediction to doubt.
    assert not recwarn
    with pytest.warns(UserWarning, match="'b' has 0 neighbours. In training 95% had") as said:
        service.predict("b")
    assert said[0].filename == __file__
    with pytest.warns(UserWarning, match="and 1 more node far too few"):
        model.predict((bank + Bank(new.nodes, {})).read())


def test_loading_does_the_work_for_every_fold(bank, model):
    service = model.serve(bank.read())
    kept = len(service._loaded.graph.kept)
    service.predict(bank.nodes["accounts"]["id"])
    assert len(service._loaded.graph.kept) == kept > 0


def test_an_empty_batch_changes_nothing(bank, model):
    service = model.serve(bank.read())
    for empty in ([], {}, bank.nodes["accounts"].clear()):
        service.add(nodes=empty, edges=empty, labels=empty)
    assert_agree(service, model.predict(bank.read()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda new: {"edges": new.edges["uses"].with_columns(device=pl.lit("?"))},
            "row 1: the graph has no node '.'",
        ),
        (lambda new: {"edges": new.edges["pays"].with_columns(amount=pl.lit("much"))}, "'much'"),
        (lambda new: {"edges": new.edges["pays"].drop("amount")}, "needs 'amount'"),
        (lambda new: {"labels": {"nobody": "fraud"}}, "no node 'nobody'"),
        (lambda new: {"nodes": {"accounts": new.nodes["accounts"].drop("age")}}, "'accounts.age'"),
        (
            lambda new: {"nodes": {"shops": pl.DataFrame({"id": ["a1"], "trade": ["fuel"]})}},
            "another node's",
        ),
        (lambda new: {"edges": [("a1", "s1", 3)]}, "list of pairs"),
        (lambda new: {"labels": {"s1": "fraud"}}, "'s1' is of a type that has no 'status'"),
        (lambda new: {"labels": {"a1": "frod"}}, "'frod' is not one of 'fraud', 'honest'"),
        (lambda new: {"labels": {"a1": ["fraud"]}}, "one label for each id"),
        (lambda new: {"nodes": new.nodes["accounts"].drop("id")}, "no column of ids. Name it 'id'"),
        (lambda new: {"nodes": {"id": "b", "age": 3}}, "Make a data frame"),
    ],
)
def test_a_faulty_addition_is_named_and_changes_nothing(bank, model, change, message):
    service, new = model.serve(bank.read()), bank.newcomers()
    with pytest.raises(gkat.InputError, match=message):
        service.add(**{"nodes": new.nodes} | change(new))
    with pytest.raises(gkat.InputError, match="no node 'b'"):
        service.predict(["a1", "b"])
    assert_agree(service, model.predict(bank.read()))


def test_threads_may_share_it(bank, model):
    service, wanted = model.serve(bank.read()), model.predict(bank.read()).head(16)
    with ThreadPoolExecutor(4) as pool:
        assert_frame_equal(pl.concat(pool.map(service.predict, wanted["id"])), wanted, abs_tol=2e-5)
    assert service.predict([]).schema == wanted.schema


@pytest.mark.parametrize("seed", range(5))
def test_sorted_ids_stay_in_the_order_of_all(seed):
    rng = np.random.default_rng(seed)
    ids = pl.Series(["".join(rng.choice([*"a9é"], rng.integers(1, 5))) for _ in range(60)]).unique(
        maintain_order=True
    )
    old, new = ids.head(1 + 5 * seed), ids.slice(1 + 5 * seed)
    old = old.gather(by_id(old))
    assert (SortedIds.of(old).find(new) == -1).all()
    both, grown = pl.concat([old, new]), SortedIds.of(old).extended(new)
    assert grown.order.tolist() == by_id(both).tolist()
    assert grown.find(both).tolist() == list(range(len(both)))
