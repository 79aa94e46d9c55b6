"""What a model remembers of several tables, and of a table of graphs."""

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
