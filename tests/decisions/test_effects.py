"""Effects, against `predict` on data that is changed by hand."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import gkat
from gkat.runs.search import measure_singly
from tests.decisions.bank import QUICK, Bank

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ATTENDING = QUICK | {"layers": 1, "attention": 0, "label_attention": True}


def fit(data, settings=ATTENDING, **more):
    return gkat.fit(data, **{"epochs": 2, "settings": settings, "progress": False} | more)


def odds(model, bank, node, **reading):
    return logit(
        model.predict(bank.read(**reading), "stored").filter(id=node)["status_prob_fraud"][0]
    )


def changed(bank, name, node, column, values):
    """With other values in the rows of one account."""
    tables = dict(bank.nodes if name in bank.nodes else bank.edges)
    own = pl.col("id" if name in bank.nodes else "account") == node
    tables[name] = tables[name].with_columns(
        pl.when(own).then(values).otherwise(column).alias(column)
    )
    return replace(bank, **{"nodes" if name in bank.nodes else "edges": tables})


@pytest.fixture(scope="module")
def bank():
    return Bank.of(200)


@pytest.fixture(scope="module")
def model(bank):
    return fit(bank.read(target="status"))


@pytest.mark.parametrize("directed", [False, True])
def test_a_neighbours_effect_is_that_of_the_replacement_that_it_names(bank, model, directed):
    model = fit(bank.read(target="status", directed=True)) if directed else model
    table = model.effects(bank.read(directed=directed), "a8")
    assert table["effect"].abs().is_sorted(descending=True)
    neighbours, value = table.filter(kind="neighbour"), odds(model, bank, "a8", directed=directed)
    assert set(neighbours["id"]) == {"d0", *bank.edges["pays"].filter(account="a8")["shop"]}
    for row in neighbours.group_by("type", maintain_order=True).first().rows(named=True):
        name, column = {"shops": ("pays", "shop"), "devices": ("uses", "device")}[row["type"]]
        other = changed(
            bank, name, "a8", column, pl.col(column).replace(row["id"], row["replacement"])
        )
        without = odds(model, other, "a8", directed=directed)
        assert row["replacement"][0] == row["id"][0]
        assert (row["effect"], logit(row["without"])) == pytest.approx(
            (value - without, without), abs=2e-4
        )
    assert table.filter(kind="edges")["id"].item() == f"all {len(neighbours) - 1} edges with shops"
    assert {"amount", "weight"} < set(table.filter(kind="edge column")["id"])


def test_a_columns_effect_is_against_its_quantiles_in_the_targets_units(bank):
    noise = np.random.default_rng(0).normal(
        0, 40, 200
    )  # or age is left out as a copy of the target
    accounts = bank.nodes["accounts"].with_columns(spend=1000 + 10 * pl.col("age") + noise)
    bank = replace(bank, nodes=bank.nodes | {"accounts": accounts})
    model = fit(bank.read(target="spend"), {}, model="trees")
    oldest = accounts.sort("age")["id"][-1]

    def predicted(bank):
        return model.predict(bank.read()).filter(id=oldest)["spend_pred"][0]

    others = [
        changed(bank, "accounts", oldest, "age", age) for age in accounts["age"].sort()[25::50]
    ]
    first = model.effects(bank.read(), oldest).row(0, named=True)
    assert (first["id"], first["kind"]) == ("accounts.age", "column")
    assert 150 < first["effect"] < 400
    assert first["effect"] == pytest.approx(
        predicted(bank) - np.mean(list(map(predicted, others))), abs=0.01
    )
    assert set(model.comparable(bank.read(), oldest)["by"]) == {"walks"}
    with pytest.raises(gkat.InputError, match="no attention"):
        model.explain(bank.read(), oldest)


def test_the_shared_device_is_found_with_the_labelled_accounts_behind_it(bank, model, tmp_path):
    for node in (44, 128):
        first = model.effects(bank.read(), f"a{node}", top=1, plot=tmp_path / "why.svg")
        assert first["id"].item() == f"d{node // 20 * 20}" and first["effect"].item() > 0.5
    alike = model.comparable(bank.read(), "a128")
    truth = dict(bank.nodes["accounts"]["id", "status"].rows())
    assert (
        alike["label"].to_list() == [truth[id] for id in alike["id"]] and "a128" not in alike["id"]
    )
    weights = dict(model.explain(bank.read(), "a128")["node", "weight"].rows())
    assert alike["weight"].to_list() == [weights[id] for id in alike["id"]]
    assert all(
        f"<!-- {text} -->" in (tmp_path / "why.svg").read_text() for text in ("devices", "fraud")
    )


def test_a_graphs_node_is_removed():
    graphs = [nx.gnp_random_graph(7, 0.3 + i % 3 / 5, seed=i) for i in range(40)]
    for graph in graphs:
        graph.graph["y"] = graph.number_of_edges() + 0.5
        nx.set_node_attributes(graph, {node: node / 3 for node in graph}, "size")
    model = fit(graphs, {"channels": 8, "layers": 1, "rounds": 15, "forest": 5})
    table = model.effects(graphs, 4)
    smaller = [nx.restricted_view(graphs[4], [node], []).copy() for node in range(7)]
    whole, *others = model.predict([graphs[4], *smaller])["y_pred"]
    assert np.allclose(
        table.filter(kind="node").sort("id")["effect"], whole - np.array(others), atol=1e-4
    )
    assert table.filter(kind="column")["id"].to_list() == ["size"]


@pytest.mark.parametrize(
    ("smiles", "atoms", "wanted"),
    [
        ("c1ccncc1", [3], "c1ccccc1"),
        ("CC(=O)O", [2], "C=C(C)O"),
        ("CC#N", [1], "CCN"),
        ("OCCN", [1], "NCO"),
        ("OC1CC1", [2], "CCO"),
        ("CC(N)C(=O)O", [1], None),
        ("CS(=O)(=O)N", [1], "CC(N)(O)O"),
        ("C[N+](C)(C)C.[Cl-]", [1, 5], "C.CC(C)(C)C"),
        ("c1cc[nH]c1", [3], "C1=CCC=C1"),
        ("C", [0], None),
    ],
)
def test_an_atom_becomes_a_plain_carbon_or_nothing(smiles, atoms, wanted):
    pytest.importorskip("rdkit")
    from gkat.data.chem.analogues import analogue

    assert analogue(smiles, atoms) == wanted


def test_a_molecule_needs_no_row_and_each_atom_names_its_analogue():
    pytest.importorskip("rdkit")
    smiles = [
        f"{a}C{'C' * n}{b}"
        for a in ("O", "N", "C", "Cl")
        for b in ("C", "Cl", "O")
        for n in range(4)
    ]
    table = pl.DataFrame(
        {"smiles": smiles, "y": [2.5 * own.count("Cl") + 0.01 * len(own) for own in smiles]}
    )
    model = fit(table, {"rounds": 40, "forest": 10}, model="trees", target="y")
    found = model.effects(None, "NCC(C)CCl")
    assert "2" not in found["id"]  # the branch
    assert found.row(0)[:2] == ("5", "atom") and found["type"][0] == "Cl" and found["effect"][0] > 1
    whole, *others = model.predict(pl.DataFrame({"smiles": ["NCC(C)CCl", *found["replacement"]]}))[
        "y_pred"
    ]
    assert np.allclose(found["effect"], whole - np.array(others), atol=1e-5)
    assert model.effects(table, "NCC(C)CCl").equals(found)
    with pytest.raises(gkat.InputError, match="'C1CC' does not parse"):
        model.effects(None, "C1CC")


@pytest.mark.parametrize("task", [{"task": "links"}, {"target": "y"}])
def test_a_pairs_effects_are_close_to_those_of_deleting_the_rows(task):
    graph = nx.planted_partition_graph(8, 15, 0.5, 0.01, seed=0)
    edges = pl.DataFrame(list(graph.edges), ["source", "target"], orient="row")
    if labelled := "target" in task:
        edges = edges.with_columns(y=pl.col("source") % 3 + pl.col("target") % 4 + 0.5)
    pair = (
        edges.row(5)[:2] if labelled else next(p for p in nx.non_edges(graph.subgraph(range(15))))
    )
    model = fit(gkat.read(edges=edges, **task), {"rounds": 30}, model="trees")

    def predicted(edges):
        if labelled:
            table = model.predict(edges, "stored")
            return table.filter(source=str(pair[0]), target=str(pair[1]))["y_pred"][0]
        return logit(model.predict(edges, pairs=[pair])["link_prob"][0])

    def without(node):
        return edges.filter(
            ~pl.all_horizontal(pl.col("source", "target").is_in([*pair, node]))
            | pl.all_horizontal(pl.col("source", "target") != node)
        )

    found = model.effects(edges, pair).filter(kind="neighbour").head(6)
    exact = predicted(edges) - np.array([predicted(without(int(node))) for node in found["id"]])
    # The eigenvectors move to first order only.
    assert (np.sign(found["effect"]) == np.sign(exact)).all()
    assert np.corrcoef(found["effect"], exact)[0, 1] > 0.9


@pytest.mark.parametrize("size", [0, 5, 40, 3000])
def test_the_search_finds_the_few_that_matter_within_about_its_budget(size):
    effects, calls = np.random.default_rng(size).normal(0, 0.01, size), []
    effects[size // 2 :][:1] = -5

    def measure(sets):
        calls.extend(sets)
        return [effects[own].sum() for own in sets]

    found = measure_singly([range(size // 3), range(size // 3, size)], measure, 40)
    assert found == pytest.approx({item: effects[item] for item in found}) and len(calls) <= 40
    assert not size or size // 2 in found
    assert size > 40 or len(found) == size
