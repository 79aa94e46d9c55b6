"""The data sets. Each gives the keywords of `gkat.read`, as files that the command can take too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl


class Row(NamedTuple):
    title: str
    flags: Callable
    """From the data folder, a scratch folder and the run's number."""
    metric: str
    runs: int
    seconds: int
    """What a peer may train for."""
    published: str = ""


def seal(name, nodes):
    """A random tenth of the links is the test set, as in Zhang and Chen (2018)."""

    def flags(data, scratch, run):
        pl.DataFrame({"id": range(nodes)}).write_csv(scratch / "nodes.csv")
        edges = data / "links" / f"{name}.csv"
        return {"edges": [edges], "nodes": [scratch / "nodes.csv"], "task": "links"}

    return flags


def citations(name):
    def flags(data, scratch, run):
        arrays = np.load(data / "nodes" / f"{name}.npz")
        edges = np.random.default_rng(run).permutation(arrays["edges"])
        train, valid, test = np.split(edges, [int(0.7 * len(edges)), int(0.8 * len(edges))])
        path = scratch / f"{name}.npz"
        np.savez(path, train=train, valid=valid, test=test, x=arrays["node_features"])
        return {"path": path, "task": "links"}

    return flags


def ddi(data, scratch, run):
    return {"path": data / "links" / "ogbl_ddi.npz", "task": "links"}


def gowalla(data, scratch, run):
    edges = [data / "links" / "gowalla" / f"{part}.csv.gz" for part in ("train", "test")]
    return {"edges": edges, "bipartite": True, "task": "links"}


def coin_flips(data, scratch, run):
    tosses = np.triu(np.random.default_rng(run).random((1000, 1000)) < 0.02, 1)
    pl.DataFrame(np.argwhere(tosses), ["source", "target"]).write_csv(scratch / "edges.csv")
    return {"edges": [scratch / "edges.csv"], "task": "links"}


def bitcoin(by_time):
    """Whether a rating is negative. Its size would give that away, and is left out."""

    def flags(data, scratch, run):
        ratings = pl.read_csv(data / "temporal" / "bitcoin_otc.csv.gz")
        ratings = ratings.with_columns(negative=(pl.col("rating") < 0).cast(int)).drop("rating")
        (ratings if by_time else ratings.drop("time")).write_csv(scratch / "ratings.csv")
        split = {"split_by": "time"} if by_time else {}
        return {"edges": [scratch / "ratings.csv"], "target": "negative", "directed": True, **split}

    return flags


ROWS = {
    "usair": Row("USAir", seal("USAir", 332), "auc", 5, 60, "96.6"),
    "ns": Row("NS", seal("NS", 1589), "auc", 5, 60, "98.9"),
    "pb": Row("PB", seal("PB", 1222), "auc", 5, 60, "94.7"),
    "yeast": Row("Yeast", seal("Yeast", 2375), "auc", 5, 60, "97.9"),
    "power": Row("Power", seal("Power", 4941), "auc", 5, 60, "87.6"),
    "cora": Row("Cora", citations("cora"), "hits@100", 3, 120, "88.0"),
    "citeseer": Row("Citeseer", citations("citeseer"), "hits@100", 3, 120, "92.9"),
    "ddi": Row("ogbl-ddi", ddi, "hits@20", 1, 400, "78.5"),
    "gowalla": Row("Gowalla", gowalla, "recall@20", 1, 400, "18.24"),
    "coin-flips": Row("coin flips", coin_flips, "auc", 4, 0),
    "bitcoin": Row("Bitcoin OTC", bitcoin(False), "auc", 5, 60),
    "bitcoin-time": Row("Bitcoin OTC, by time", bitcoin(True), "auc", 1, 60),
}
