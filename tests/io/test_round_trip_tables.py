"""A random graph, written in any form of table, reads back the same or is refused."""

import csv
import gzip
import os
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from gkat.errors import InputError
from gkat.io import read

GRAPHS = 60 if os.environ.get("GKAT_SLOW") else 12
IDS = {
    "numbers": lambda i: str(i),
    "sparse numbers": lambda i: str(1000 + 37 * i),
    "codes": lambda i: f"{i:04}",
    "prefixed": lambda i: f"n{i}",
    "words": lambda i: "".join("bdfgklmnpr"[int(digit)] + "a" for digit in str(i)).title(),
    "odd": lambda i: ["# {} Pizza", "Zoë {}", "a,b;{}", 'say "{}"', "% {}x", "={}"][i % 6].format(
        i
    ),
}


@dataclass
class Graph:
    ids: list
    edges: list
    """Source, target and weight."""
    directed: bool

    @classmethod
    def drawn(cls, rng, style):
        size = int(rng.integers(4, 40))
        ids = [IDS[style](i) for i in rng.permutation(size)]
        directed, scale = rng.random() < 0.5, rng.choice([1, 0.25])
        pairs = rng.integers(size, size=(rng.integers(8, 4 * size), 2)).tolist()
        pairs = {tuple(pair if directed else sorted(pair)): None for pair in pairs}
        edges = [(ids[a], ids[b], scale * rng.integers(1, 10).item()) for a, b in pairs]
        return cls(ids, [(a, b, float(w)) for a, b, w in edges], directed)

    def rows(self, pattern):
        """`s`, `t` and `w` are an edge's own; `r` is a relation, `u` a time, `i` the row."""
        for i, (s, t, w) in enumerate(self.edges):
            cells = {"s": s, "t": t, "w": f"{w:g}", "r": ["pp", "pd"][i % 2], "i": i}
            yield [(cells | {"u": 1_600_000_000 + 60 * i})[letter] for letter in pattern]

    def frame(self):
        return pd.DataFrame(self.edges, columns=["source", "target", "weight"])

    def networkx(self):
        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.ids)
        graph.add_weighted_edges_from(self.edges)
        return graph


def text(pattern, header="", separator=",", top=""):
    def write(graph, path):
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(top)
            writer = csv.writer(file, delimiter=separator)
            writer.writerows([*filter(None, [header.split()]), *graph.rows(pattern)])

    return write, "w" in pattern


def sheet(graph, path):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        page = book.add_worksheet()
        for i, row in enumerate([("from", "to", "weight"), *graph.edges]):
            page.write_row(i, 0, row)


def r_table(graph, path):
    rows = [f'"{i + 1}" "{s}" "{t}" {w}' for i, s, t, w in graph.rows("istw")]
    path.write_text("\n".join(['"from" "to" "weight"', *rows]))


def cytoscape(graph, path):
    names = [f"{s} ({r}) {t}" for s, r, t in graph.rows("srt")]
    pd.DataFrame({"SUID": range(len(names)), "name": names, "interaction": "pp"}).to_csv(
        path, index=False
    )


def edge_index(graph, path):
    pd.DataFrame(list(graph.rows("st"))).T.to_csv(path, header=False, index=False)


def parquet(graph, path):
    pl.DataFrame(graph.edges, ["src", "dst", "weight"], orient="row").write_parquet(path)


FORMS = {
    "csv": text("stw", "source target weight"),
    "columns in another order": text("wtrs", "Weight To kind From", ";"),
    "unusual names": text("st", "fan idol"),
    "no header": text("st"),
    "no header, weights": text("stw", separator="\t"),
    "no header, times": text("stu", separator="|"),
    "no header, weights and times": text("stwu"),
    "triples": text("srt", separator="\t"),
    "title": text("stw", "src dst weight", top="Links of May\n\n"),
    "neo4j": text("swtr", ":START_ID weight:float :END_ID :TYPE"),
    "string": text("sti", "#node1 node2 score", "\t"),
    "snap": text("st", separator="\t", top="# A graph\n# FromNodeId\tToNodeId\n"),
    "pandas": (lambda g, path: g.frame().to_csv(path), True),
    "gzip": (lambda g, p: p.write_bytes(gzip.compress(g.frame().to_csv().encode("utf-16"))), True),
    "parquet": (parquet, True),
    "workbook": (sheet, True),
    "cytoscape": (cytoscape, False),
    "matrix": (lambda g, path: nx.to_pandas_adjacency(g.networkx()).to_csv(path), True),
    "edge index": (edge_index, False),
}
# These forms cannot hold a space or a quote in an id.
PLAIN_FORMS = {
    "konect": text("stw", separator=" ", top="% asym positive\n"),
    "r": (r_table, True),
    "networkx": (lambda g, path: nx.write_edgelist(g.networkx(), path), True),
    "networkx, weighted": (lambda g, path: nx.write_weighted_edgelist(g.networkx(), path), True),
}


def edges_of(edges, directed, weighted):
    return {((a, b) if directed else frozenset((a, b)), w if weighted else 1) for a, b, w in edges}


@pytest.mark.parametrize("with_nodes", [True, False])
@pytest.mark.parametrize("form", FORMS | PLAIN_FORMS)
def test_a_random_graph_comes_back_or_is_refused(tmp_path, form, with_nodes):
    write, weighted = (FORMS | PLAIN_FORMS)[form]
    styles = [style for style in IDS if form in FORMS or style != "odd"]
    refused, wrong = 0, []
    for seed in range(GRAPHS):
        graph = Graph.drawn(np.random.default_rng(seed), styles[seed % len(styles)])
        write(graph, tmp_path / "e")
        labels = ["ab"[i % 2] for i in range(len(graph.ids))]
        pd.DataFrame({"id": graph.ids, "y": labels}).to_csv(tmp_path / "n", index=False)
        options = {"nodes": tmp_path / "n", "target": "y"} if with_nodes else {}
        try:
            data = read(edges=tmp_path / "e", directed=graph.directed, **options)
        except InputError:
            refused += 1
            continue
        ids, weights = data.ids.to_list(), data.edge_weight
        weights = np.ones(data.edge_index.shape[1]) if weights is None else weights
        found = [(ids[a], ids[b], w) for (a, b), w in zip(data.edge_index.T, weights, strict=True)]
        linked = {id for edge in graph.edges for id in edge[:2]}
        nodes = graph.ids if with_nodes or form == "matrix" else linked
        same = edges_of(found, graph.directed, True) == edges_of(
            graph.edges, graph.directed, weighted
        )
        if not (same and sorted(ids) == sorted(nodes)):
            wrong.append(seed)
        elif with_nodes:
            assert (ids, data.targets["y"].to_list()) == (graph.ids, labels)
    assert not wrong, wrong
    assert refused <= GRAPHS // 4
