"""The contract of `Schema`, for every reader: it is stored, and reads new data as in training."""

import json
from dataclasses import fields

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.sparse import issparse

import gkat
from gkat.data import Encoded, Encoder, Schema
from gkat.errors import InputError
from gkat.io import as_dataset, read, read_as
from tests.datasets import through_json

ROWS = np.arange(12)
NODES = pl.DataFrame(
    {"id": ROWS[::-1], "code": [f"n{i}" for i in ROWS], "age": ROWS % 5 + 0.5, "y": ROWS % 2}
)
# Neither the names nor the places of these columns show their roles.
EDGES = pl.DataFrame(
    {
        "seller": [f"n{i % 12}" for i in range(16)],
        "buyer": [f"n{(5 * i + 1) % 12}" for i in range(16)],
        "fee": np.arange(16) / 4,
        "weight": -1,
        "way": ["card", "cash"] * 8,
    }
)
ROLES = {"edge_source": "buyer", "edge_target": "seller", "edge_weight": "fee"}
STRAY = pl.concat([EDGES, EDGES[0].with_columns(buyer=pl.lit("nobody"))])
PAIRS = np.stack([ROWS, (5 * ROWS + 1) % 12])


def ring():
    graph = nx.cycle_graph(12)
    for node, values in graph.nodes(data=True):
        values |= {"x": [node, node % 3], "secret": [node, 1], "size": [node + 0.5, node / 7]}
    return graph


def one_table(folder):
    options = {"id": "code", "ignore": "weight", "unknown_nodes": "drop", "directed": True}
    return {"nodes": NODES, "edges": STRAY}, options | ROLES | {"target": "y"}


def several_tables(folder):
    shops = pl.DataFrame({"shop": ["s", "t"], "stars": [1, 5]})
    visits = pl.DataFrame({"guest": ["n1", "n2", "n3"], "place": ["s", "t", "t"]})
    tables = {"people": NODES.drop("id"), "shops": shops}
    edges = {"sales": EDGES.drop("weight"), "visits": visits}
    return {"nodes": tables, "edges": edges}, {"target": "y", "directed": True}


def many_graphs(folder):
    edges = pl.DataFrame({"net": np.repeat(ROWS, 2), "u": [0, 1] * 12, "v": [1, 2, 2, 3] * 6})
    graphs = NODES.select("age", "y", net=ROWS)
    return {"graphs": graphs, "edges": edges}, {"target": "y", "graph_column": "net"}


def graph_file(folder):
    graph = nx.DiGraph()
    graph.add_nodes_from((i, {"name": f"n{i}"}) for i in range(12))
    graph.add_edges_from((u, v, {"fee": u / 2}) for u, v in PAIRS.T.tolist())
    nx.write_graphml(graph, folder / "g.graphml")
    options = {"target": "y", "id": ["name", "code"], "edge_weight": "fee", "directed": True}
    return {"path": folder / "g.graphml", "nodes": NODES}, options


def smiles(folder):
    pytest.importorskip("rdkit")
    table = NODES.with_columns(structure=pl.Series(["C" * (i + 1) + "O" for i in ROWS]))
    return {"path": table}, {"smiles": "structure", "id": "code", "inputs": "age", "target": "y"}


def npz(folder):
    np.savez(folder / "g.npz", edge_index=PAIRS, x=np.eye(12) + ROWS, y=ROWS % 2)
    return {"path": folder / "g.npz"}, {"directed": True}


def tu(folder):
    parts = {"A": ROWS.reshape(6, 2) + 1, "graph_indicator": ROWS // 2 + 1}
    for part, values in (parts | {"graph_labels": ROWS[:6] % 2, "node_labels": ROWS % 3}).items():
        np.savetxt(folder / f"set_{part}.txt", values, "%d", ",")
    return {"path": folder}, {"directed": True}


def networkx(folder):
    return {"data": ring()}, {"target": "size", "ignore": "secret"}


def pyg(folder):
    data, torch = pytest.importorskip("torch_geometric.data"), pytest.importorskip("torch")
    index, values = torch.tensor(PAIRS), torch.arange(12.0)
    graph = data.Data(values[:, None], index, y=values + 0.5, edge_weight=-values)
    return {"data": graph}, {"ignore": "edge_weight"}


@pytest.fixture(
    params=[one_table, several_tables, many_graphs, graph_file, smiles, npz, tu, networkx, pyg]
)
def trained(request, tmp_path):
    """The input without its options, what they made of it, and the encoder as it is stored."""
    given, options = request.param(tmp_path)
    data = as_dataset(given["data"], **options) if "data" in given else read(**given, **options)
    return given, data, through_json(Encoder.fit(data, 0)[0])


def assert_same_inputs(encoder, found, wanted):
    assert found.ids.to_list() == wanted.ids.to_list()
    assert found.schema.target.level == encoder.schema.target.level
    found, wanted = map(encoder.transform, (found, wanted))
    assert np.isnan(found.y).all()
    for name in {field.name for field in fields(Encoded)} - {"y"}:
        one, other = (getattr(encoded, name) for encoded in (found, wanted))
        np.testing.assert_array_equal(*(a.toarray() if issparse(a) else a for a in (one, other)))


def reordered(given):
    if isinstance(given, dict):
        return {name: reordered(value) for name, value in given.items()}
    return given.select(given.columns[::-1]) if isinstance(given, pl.DataFrame) else given


def test_it_survives_json(trained):
    schema = trained[1].schema
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


@pytest.mark.parametrize("change", [dict, reordered])
def test_it_reads_the_training_input_without_its_options(trained, change):
    given, data, encoder = trained
    assert_same_inputs(encoder, read_as(encoder.schema, **change(given)), data)


def test_it_leaves_the_training_data_as_it_is(trained):
    _, data, encoder = trained
    again = read_as(encoder.schema, data)
    assert again.edges is data.edges
    assert_same_inputs(encoder, again, data)


@pytest.mark.parametrize(
    "edges",
    [
        EDGES.drop("weight"),
        reordered(EDGES.with_columns(weight=2)),
        EDGES.drop("weight").with_columns(source=pl.lit("n0"), target=pl.lit("n1")),
    ],
)
def test_it_gives_its_roles_to_data_that_was_read_without_them(edges):
    options = {"nodes": NODES, "id": "code", "directed": True}
    data = read(edges=EDGES, **options, **ROLES, ignore="weight", target="y")
    encoder = Encoder.fit(data, 0)[0]
    assert_same_inputs(encoder, read_as(encoder.schema, read(edges=edges, **options)), data)


def test_it_gives_its_roles_to_each_of_several_tables(tmp_path):
    given, options = several_tables(tmp_path)
    data = read(**given, **options)
    encoder = Encoder.fit(data, 0)[0]
    edges = dict(zip("ab", reordered(given["edges"]).values(), strict=True))
    nodes = dict(zip("cd", given["nodes"].values(), strict=True))
    again = read(nodes=nodes, edges=edges, directed=True)
    assert_same_inputs(encoder, read_as(encoder.schema, again), data)


def test_nodes_that_came_from_the_wrong_columns_are_refused():
    schema = read(edges=EDGES.drop("weight"), **ROLES).schema
    wrong = read(edges=EDGES.drop("weight").with_columns(source="seller", target="buyer"))
    with pytest.raises(InputError, match="edge_source='buyer' and edge_target='seller'"):
        read_as(schema, wrong)


@pytest.mark.parametrize(
    ("damage", "place"),
    [({"directed": 1}, "directed"), ({"target": {"table": "pair"}}, r"target\.table")],
)
def test_a_damaged_schema_is_refused(damage, place):
    with pytest.raises(InputError, match=f"damaged: schema.{place}"):
        Schema.from_json(Schema().to_json() | damage)


def test_a_file_name_that_is_not_unicode_does_not_damage_it():
    stored = read(edges={"caf\udce9": EDGES.drop("weight")}, **ROLES).schema.to_json()
    assert Schema.from_json(stored).relation.source == "buyer"


def test_a_run_saved_from_python_forgets_no_option(tmp_path, monkeypatch):
    from gkat.cli import main

    monkeypatch.chdir(tmp_path)
    NODES.write_csv("n.csv")
    STRAY.write_csv("e.csv")
    data = read(nodes="n.csv", edges="e.csv", **one_table(tmp_path)[1])
    gkat.fit(data, epochs=1, progress=False).save("run")
    command = "predict run --nodes n.csv --edges e.csv --out p.csv"
    with pytest.raises(SystemExit, match="0"):
        main(command.split())
    assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "run/predictions.csv").read_bytes()
