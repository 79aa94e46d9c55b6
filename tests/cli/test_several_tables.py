"""What a model remembers of several tables, and of a table of graphs."""

import json
from pathlib import Path

import polars as pl

import gkat as library

QUICK = "--epochs 1 --set layers=1 --out run"


def test_several_node_tables_under_other_names(gkat):
    nodes = pl.read_csv("nodes.csv")
    firms = pl.col("status").is_null()
    for prefix in "", "new_":
        nodes.filter(~firms).drop("kind").write_csv(f"{prefix}people.csv")
        nodes.filter(firms).select("kind", firm="account").write_csv(f"{prefix}firms.csv")
    done = gkat(
        f"train --nodes people.csv --nodes firms.csv --edges edges.csv --target status {QUICK}"
    )
    assert done.status == 0, done.err
    done = gkat(
        "predict run --nodes new_people.csv --nodes new_firms.csv --edges edges.csv --out p.csv"
    )
    assert done.status == 0, done.err
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()

    data = library.read(nodes=["new_firms.csv", "new_people.csv"], edges="edges.csv")
    turned = library.load("run").predict(data)
    both = pl.read_csv("p.csv").join(turned, on="id")
    assert both.height == nodes.height
    assert both["node table"].equals(both["node table_right"], check_names=False)


def test_graphs_are_predicted_with_or_without_their_table(gkat):
    rows = [(f"g{g}", i, i % (g + 2)) for g in range(8) for i in range(1, 6)]
    pl.DataFrame(rows, ["net", "source", "target"], orient="row").write_csv("e.csv")
    pl.DataFrame({"net": [f"g{g}" for g in range(8)], "y": [0, 1] * 4}).write_csv("g.csv")
    done = gkat(f"train --graphs g.csv --edges e.csv --graph-column net --target y {QUICK}")
    assert done.status == 0, done.err
    for flags in "", "--graphs g.csv":
        done = gkat(f"predict run --edges e.csv {flags} --out p.csv --overwrite")
        assert done.status == 0, done.err
        assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()


def test_inspect_shows_only_the_columns_and_gaps_of_the_files(gkat):
    Path("a.csv").write_text("account_id,age\na,1\nb,\nc,3\n")
    Path("s.csv").write_text("shop_id,stars\ns,1\nt,5\n")
    Path("e.csv").write_text("account_id,shop_id\na,s\nb,t\n")
    found = json.loads(gkat("inspect --nodes a.csv --nodes s.csv --edges e.csv --json").out)
    gaps = {c["name"]: c["gaps"] for c in found["columns"] if c["table"] == "node"}
    assert gaps == {"account_id": None, "shop_id": None, "a.age": 1, "s.stars": 0, "node table": 0}
    assert [target["name"] for target in found["possible_targets"]] == ["a.age", "s.stars"]


def test_a_model_that_needs_the_table_of_graphs_asks_for_it(gkat):
    Path("g.csv").write_text("graph,y,size\n" + "".join(f"{g},{g % 2},{g / 3}\n" for g in range(8)))
    Path("n.csv").write_text("graph,id\n" + "".join(f"{g},a\n{g},b\n" for g in range(8)))
    Path("e.csv").write_text("graph,source,target\n" + "".join(f"{g},a,b\n" for g in range(8)))
    assert gkat(f"train --graphs g.csv --nodes n.csv --edges e.csv --target y {QUICK}").status == 0
    assert "n.csv" in Path("run/report.html").read_text("utf-8")
    assert "with --graphs" in gkat("predict run --nodes n.csv --edges e.csv --out p.csv").err
