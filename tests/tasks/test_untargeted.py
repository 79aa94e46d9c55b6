"""A node type that has no target gets no prediction."""

import polars as pl
import pytest

import gkat
from tests.stored.case import command

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ACCOUNTS = pl.DataFrame(
    {
        "id": [f"a{i}" for i in range(30)],
        "age": [20 + i % 7 for i in range(30)],
        "fraud": ["yes", "no", None] * 10,
    }
)
DEVICES = pl.DataFrame({"id": [f"d{i}" for i in range(10)], "os": ["ios", "linux"] * 5})
EDGES = pl.DataFrame({"source": ACCOUNTS["id"], "target": DEVICES["id"].to_list() * 3})
SMALL = {"layers": 0, "attention": 0, "smoothing": 2, "structure": 0, "label_inputs": False}
SMALL |= {"dropout": 0.0, "consistency": 0.0, "patience": 1, "epochs": 1}


def fit(nodes, target="fraud", **options):
    data = gkat.read(nodes=nodes, edges=EDGES, target=target)
    return gkat.fit(data, settings=SMALL, progress=False, **options), data


def empty(table, prefix="fraud"):
    """The ids with no prediction. A row has all of a target's columns, or none."""
    cells = table.select(pl.col(f"^{prefix}_.*$").is_null())
    assert cells.width and all(column.equals(cells[:, 0]) for column in cells)
    return table["id"].filter(cells[:, 0]).to_list()


def test_devices_get_no_prediction_in_training_on_new_tables_or_in_an_explanation(tmp_path, capsys):
    run, devices = tmp_path / "run", DEVICES["id"].to_list()
    model, data = fit({"accounts": ACCOUNTS, "devices": DEVICES}, out=run, ensemble=2)
    assert empty(pl.read_csv(run / "predictions.csv")) == devices
    assert any("empty for 10 nodes" in note for note in model.metrics["notes"])
    assert not model.embed(data).null_count().sum_horizontal().item()
    assert set(model.explain(data, "a0").drop_nulls()["node"]) == {"a0", "a10", "a20"}

    tables = {"phones": DEVICES, "people": ACCOUNTS.drop("fraud"), "links": EDGES}
    with pytest.warns(UserWarning, match="No node of the type 'devices' had a 'fraud'"):
        new = gkat.read(nodes=[tables["phones"], tables["people"]], edges=EDGES)
        assert empty(gkat.load(run).predict(new)) == devices
    files = []
    for flag, (name, table) in zip(("--nodes", "--nodes", "--edges"), tables.items(), strict=True):
        table.write_csv(path := tmp_path / f"{name}.csv")
        files += [flag, str(path)]
    assert command("predict", str(run), *files, "--out", str(tmp_path / "new.csv")) == 0
    assert empty(pl.read_csv(tmp_path / "new.csv")) == devices
    asked = ["--node", "d3", "--out", str(tmp_path / "why.svg")]
    assert command("explain", str(run), *files, *asked) == 2
    assert "so nothing is predicted for 'd3'" in capsys.readouterr().err


def test_each_type_gets_only_its_own_targets():
    devices = DEVICES.with_columns(risk=pl.int_range(10) / 4)
    model, data = fit({"accounts": ACCOUNTS, "devices": devices}, ["fraud", "risk"])
    table = model.predict(data)
    assert empty(table) == DEVICES["id"].to_list()
    assert empty(table, "risk") == ACCOUNTS["id"].to_list()
    assert len(model.explain(data, "d3"))


def test_unlabelled_rows_of_a_labelled_type_are_predicted_whatever_their_table():
    more = DEVICES.select("id", age=30)
    edges = pl.concat([EDGES, pl.DataFrame({"source": ["a0"], "target": ["a1"]})])
    data = gkat.read(nodes={"old": ACCOUNTS, "new": more}, edges=edges, target="fraud")
    assert empty(gkat.fit(data, settings=SMALL, progress=False).predict(data)) == []


def test_tables_that_link_only_to_each_other_are_two_types_even_with_the_same_columns():
    model, data = fit({"accounts": ACCOUNTS.drop("age"), "devices": DEVICES.drop("os")})
    assert empty(model.predict(data)) == DEVICES["id"].to_list()


@pytest.mark.parametrize(
    ("column", "own_columns", "blank"),
    [
        ("type", True, True),
        ("type", False, False),
        ("node_type", False, True),
        ("sort", True, True),
    ],
)
def test_a_column_of_one_table_may_give_the_types(column, own_columns, blank):
    devices = DEVICES if own_columns else DEVICES.select("id", age=pl.lit(3, pl.Int64))
    parts = {"account": ACCOUNTS, "device": devices}
    named = [table.with_columns(pl.lit(name).alias(column)) for name, table in parts.items()]
    model, data = fit(pl.concat(named, how="diagonal"))
    assert empty(model.predict(data)) == DEVICES["id"].to_list() * blank
    assert ("rename the column node_type" in " ".join(model.metrics["notes"])) != blank
    if blank:
        assert f"--ignore {column}" in " ".join(model.metrics["notes"])
        data = gkat.read(
            nodes=pl.concat(named, how="diagonal"), edges=EDGES, target="fraud", ignore=column
        )
        assert empty(gkat.fit(data, settings=SMALL, progress=False).predict(data)) == []


def test_new_accounts_that_lack_a_column_are_predicted():
    parts = ACCOUNTS.with_columns(status=pl.lit("old")), DEVICES.select("id", status=pl.lit("new"))
    model, data = fit(pl.concat(parts, how="diagonal"))
    assert empty(model.predict(data)) == []


def test_tables_that_are_named_for_two_types_are_two():
    edges = pl.concat([EDGES, pl.DataFrame({"source": ["a0"], "target": ["a1"]})])
    nodes = {"accounts": ACCOUNTS, "devices": DEVICES.select("id", age=30)}
    data = gkat.read(nodes=nodes, edges=edges, target="fraud")
    model = gkat.fit(data, settings=SMALL, progress=False)
    assert empty(model.predict(data)) == DEVICES["id"].to_list()


@pytest.mark.parametrize("bipartite", [None, False])
def test_a_column_whose_nodes_are_all_added_is_another_type(bipartite):
    options = {"target": "fraud", "unknown_nodes": "add", "bipartite": bipartite}
    data = gkat.read(nodes=ACCOUNTS, edges=EDGES, **options)
    model = gkat.fit(data, settings=SMALL, progress=False)
    assert empty(model.predict(data)) == DEVICES["id"].to_list() * (bipartite is None)
