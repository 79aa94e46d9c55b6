"""One node at a time from a loaded graph of a million, before and after it grows."""

import time
from functools import partial

import numpy as np
import polars as pl

from benchmarks.common import peak_megabytes, seconds_of
from benchmarks.decisions.models import trained
from benchmarks.large.graphs import planted

QUERIES, ADDED = 300, 100


def _probabilities(table):
    return table.select("^.*_prob_.*$").to_numpy()


def _asked(service, nodes):
    seconds, tables = [], []
    for node in nodes:
        start = time.perf_counter()
        tables.append(service.predict(node))
        seconds.append(time.perf_counter() - start)
    return 1000 * np.array(seconds), _probabilities(pl.concat(tables))


def serve(size, folder, work):
    """Each new node is a twin of an old one: it has that one's features and neighbours."""
    path, run, rng = planted(work, size), work / f"planted-{size}", np.random.default_rng(0)
    model, start = trained(path, run, epochs=2), time.perf_counter()
    service, load = model.serve(path), time.perf_counter() - start
    old = rng.choice(size, QUERIES, replace=False)
    times, found = _asked(service, old.tolist())
    wanted = _probabilities(pl.read_csv(run / "predictions.csv")[old])
    result = {"load": load, "median ms": np.median(times), "slowest ms": times.max()}
    result["difference"] = float(np.abs(found - wanted).max())

    x, edges = (np.load(path)[name] for name in ("x", "edge_index"))
    twins, adding, added = old[:ADDED], [], []
    for node, twin in enumerate(twins, size):
        others = np.unique(edges[:, (edges == twin).any(axis=0)])
        added.append([(node, other) for other in others[others != twin].tolist()])
        adding.append(seconds_of(partial(service.add, features=x[[twin]], edges=added[-1])))
    asked = [*range(size, size + ADDED), *(own[0][1] for own in added), *old[ADDED:].tolist()]
    (times, found), result["GB"] = _asked(service, asked), peak_megabytes() / 1000
    del service
    grown = {"x": np.vstack([x, x[twins]]), "edge_index": np.hstack([edges, np.vstack(added).T])}
    np.savez(work / "grown.npz", **grown)
    errors = np.abs(found - _probabilities(model.predict(work / "grown.npz")[asked])).max(axis=1)
    result |= {"add": np.median(adding), "slowest ms after": times.max()}
    return result | {"mean after": float(errors.mean()), "most after": float(errors.max())}
