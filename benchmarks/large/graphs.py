"""The inputs, as the files that a user would have."""

import gzip

import numpy as np
import polars as pl

CLASSES, FEATURES, DEGREE = 8, 32, 10
_WITHIN = 0.4  # the share of edges that are drawn inside a community
_SIGNAL = 0.15  # a feature's mean differs by community by this much of its noise


def planted(folder, nodes):
    """Each node is labelled with its community, of which its own features tell little."""
    path = folder / f"planted-{nodes}.npz"
    if path.exists():
        return path
    rng, count = np.random.default_rng(0), nodes * DEGREE
    ends = rng.integers(nodes - nodes % CLASSES, size=(2, count), dtype=np.int32)
    within = slice(int(_WITHIN * count))
    ends[1, within] += ends[0, within] % CLASSES - ends[1, within] % CLASSES
    names = rng.permutation(nodes).astype(np.int32)  # so that neighbours lie far apart in memory
    y = np.empty(nodes, np.int8)
    y[names] = np.arange(nodes) % CLASSES
    x = rng.standard_normal((nodes, FEATURES), np.float32)
    x += _SIGNAL * rng.standard_normal((CLASSES, FEATURES), np.float32)[y]
    np.savez(part := path.with_suffix(".part.npz"), edge_index=names[ends], x=x, y=y)
    return part.rename(path)


def dblp(folder, data):
    """A node's label is its largest community among the 20 largest. Most nodes have none."""
    edges = data / "large" / "com-dblp.ungraph.txt.gz"
    with gzip.open(data / "large" / "com-dblp.top5000.cmty.txt.gz", "rt") as file:
        largest = sorted(map(str.split, file), key=len, reverse=True)[:20]
    labels = {
        node: f"c{i}" for i, members in reversed(list(enumerate(largest))) for node in members
    }
    ids = np.unique(np.loadtxt(edges, np.int64)).astype(str).tolist()
    table = pl.DataFrame({"id": ids, "community": pl.Series(map(labels.get, ids), dtype=pl.String)})
    table.write_csv(nodes := folder / "dblp.csv")
    return ["--edges", edges, "--nodes", nodes, "--target", "community"]


def facebook(data):
    stem = data / "tables" / "facebook_page_page"
    edges, nodes, features = (stem / f"facebook{n}" for n in ("_edges.csv", "_target.csv", ".json"))
    files = ["--edges", edges, "--nodes", nodes, "--features", features, "--target", "page_type"]
    return [*files, "--ignore", "page_name", "--ignore", "facebook_id"]
