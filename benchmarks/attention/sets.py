"""The data sets. Those of one `group` count as one, by the mean of their differences."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import gkat
from benchmarks.accuracy.rows import california, county
from gkat.data import Dataset

RNA_MOLECULES = 200


@dataclass(frozen=True)
class Set:
    name: str
    read: Callable[[Path, int], Dataset]
    metric: str = "rmse"
    settings: dict = field(default_factory=dict)
    group: str = ""


def _roads(name, folder, run):
    return gkat.read(folder / "nodes" / f"{name}.npz")


def _twitch(folder, run):
    place = folder / "tables" / "twitch_ENGB"
    columns = pl.col("new_id").alias("id"), "days", "mature", "partner", pl.col("views").log1p()
    nodes = pl.read_csv(place / "ENGB_target.csv").select(columns)
    return gkat.read(nodes=nodes, edges=place / "ENGB_edges.csv", target="views")


def _french_grid(folder, run):
    """One snapshot's voltage angles, from those of other buses. An edge weighs its susceptance."""

    def table(name):
        file = folder / "tables" / "power_grids" / "case6468rte" / f"{name}.csv.gz"
        return pl.read_csv(file, infer_schema_length=None)

    output = table("gen").filter(pl.col("status") > 0).group_by(id="bus").agg(pl.col("Pg").sum())
    nodes = table("bus").join(output, "id", "left", maintain_order="left").fill_null(0)
    nodes = nodes.select("id", "type", "Pd", "Qd", "Pg", "baseKV", "Va")
    edges = table("branch").select("source", "target", weight=1 / pl.col("x").abs().clip(1e-3))
    return gkat.read(nodes=nodes, edges=edges, target="Va")


def _openvaccine(folder, run):
    """The reactivity of each base of some RNA molecules, which are split whole."""
    place = folder / "tables" / "openvaccine"
    graphs = pl.read_csv(place / "graphs.csv")
    graphs = graphs.filter(passes_quality_filter=1, kaggle_part="public_test")["graph"]
    drawn = np.random.default_rng(run).choice(graphs, RNA_MOLECULES, replace=False).tolist()
    parts = dict(zip(drawn, np.resize(["train"] * 3 + ["val", "test"], len(drawn)), strict=True))

    def rows(name):
        return pl.read_csv(place / f"{name}.csv.gz").filter(pl.col("graph").is_in(drawn))

    def base(column):
        return pl.format("{}:{}", "graph", column)

    inputs, split = ("pos", "base", "structure", "loop"), pl.col("graph").replace_strict(parts)
    nodes = rows("nodes").select(*inputs, "reactivity", id=base("pos"), split=split)
    edges = rows("edges").select("kind", source=base("source"), target=base("target"))
    return gkat.read(nodes=nodes, edges=edges, id="id", target="reactivity")


_pasadena = partial(_roads, "pasadena")

SETS = {
    own.name: own
    for own in (
        Set("california", california),
        *(
            Set(f"county-{target}", partial(county, target), group="counties")
            for target in ("election", "income", "unemployment")
        ),
        Set("pasadena", _pasadena, "accuracy"),
        Set("huangpu", partial(_roads, "huangpu"), "accuracy"),
        Set("french-grid", _french_grid),
        Set("openvaccine", _openvaccine),
        Set("twitch", _twitch),
        Set("pasadena-no-labels", _pasadena, "accuracy", {"label_inputs": False}),
    )
}
