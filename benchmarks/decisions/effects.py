"""Whether the largest effects are the planted cause, and whether removing them matters."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import issparse
from scipy.special import logit

from benchmarks.decisions import planted
from benchmarks.decisions.models import READERS, trained

PLANTED = {
    "shared device": planted.shared_device,
    "one column": planted.one_column,
    "sulfonamide": partial(planted.substructure, "S(=O)(=O)N"),
    "cyclopropane": partial(planted.substructure, "C1CC1"),
}
REAL = [(name, "deleted") for name in ("amazon-fraud", "cora", "california")]
REAL += [("esol", "atoms deleted"), ("esol", "atoms replaced")]
CASES, DRAWS = 40, 5


def _test_rows(run, among=None):
    rows = np.flatnonzero(pl.read_csv(run / "split.csv")["split"].fill_null("") == "test")
    rows = rows if among is None else np.intersect1d(rows, list(among))
    return np.random.default_rng(0).permutation(rows)[:CASES].tolist()


def find_cause(name, folder, work):
    data, causes = PLANTED[name](folder)
    model, places = trained(data, work / name), []
    for row in _test_rows(work / name, causes):
        right = model.effects(data, data.ids[row])["id"].is_in(list(causes[row]))
        places.append(right.arg_max() if right.any() else np.inf)
    first, top = (int(np.sum(np.less(places, most))) for most in (1, 3))
    return {"nodes": data.num_nodes, "cases": len(places), "first": first, "top three": top}


def remove(name, way, folder, work):
    """Deleting is not what measured the effects: an edge or an atom goes, and a column gets its
    median. `predict` then reads the changed data."""
    data = READERS[name](folder, 0)
    model, rng = trained(data, work / f"{name}-0"), np.random.default_rng(0)
    rows, way = _test_rows(work / f"{name}-0"), WAYS[way](data)
    found = (model.effects(data, data.ids[row]) for row in rows)
    top = [
        own.filter(pl.col("kind").is_in(["neighbour", "column", "atom"]))["kind", "id"].rows()[:3]
        for own in found
    ]
    before = way.predict(model, rows, [[]] * len(rows))
    focus = before.argmax(axis=1)

    def moved(parts):
        values = (own[range(len(rows)), focus] for own in (before, way.predict(model, rows, parts)))
        one, other = (
            own if before.shape[1] == 1 else logit(own.clip(1e-6, 1 - 1e-6)) for own in values
        )
        return float(np.abs(one - other).mean())

    def at_random(row):
        parts = way.parts(row)
        return [parts[i] for i in rng.permutation(len(parts))[:3]]

    return {
        "largest": moved(top),
        "random": np.mean([moved(list(map(at_random, rows))) for _ in range(DRAWS)]),
    }


def _values(table):
    return table.select("^.*_prob_.*$" if table.width > 2 else "^.*_pred$").to_numpy().astype(float)


class _Nodes:
    """All the rows are changed in one graph, as they lie far apart."""

    def __init__(self, data):
        self.data, self.ids = data, data.ids.cast(pl.String)

    def parts(self, row):
        (source, target), nodes = self.data.edge_index, self.data.nodes
        own = (
            []
            if nodes.matrix is None
            else [f"feature {i}" for i in nodes.matrix[[row]].nonzero()[1]]
        )
        neighbours = (("neighbour", id) for id in self.ids.gather(source[target == row]))
        return [*neighbours, *(("column", name) for name in (*nodes.columns.columns, *own))]

    def predict(self, model, rows, parts):
        nodes, (table,) = self.data.nodes, self.data.edges.tables
        columns, kept = nodes.columns.cast(pl.Float64), np.ones(len(table), bool)
        matrix = nodes.matrix.toarray() if issparse(nodes.matrix) else nodes.matrix
        matrix = None if matrix is None else matrix.copy()
        for row, own in zip(rows, parts, strict=True):
            for kind, id in own:
                if kind == "neighbour":
                    kept &= ~np.isin(table.index, [row, self.ids.index_of(id)]).all(axis=0)
                elif id in columns.columns:
                    columns[row, id] = columns[id].median()
                else:
                    matrix[row, int(id.split()[1])] = 0
        edges = replace(self.data.edges, tables=[table.take(np.flatnonzero(kept))])
        changed = replace(
            self.data, nodes=replace(nodes, columns=columns, matrix=matrix), edges=edges
        )
        return _values(model.predict(changed, "stored")[rows])


class _Atoms:
    def __init__(self, data):
        from rdkit import Chem

        self.chem, self.smiles = Chem, data.smiles

    def parts(self, row):
        return [("atom", i) for i in range(self.chem.MolFromSmiles(self.smiles[row]).GetNumAtoms())]

    def predict(self, model, rows, parts):
        return _values(
            model.predict(pl.DataFrame({"smiles": list(map(self._without, rows, parts))}))
        )

    def _without(self, row, atoms):
        molecule = self.chem.RWMol(self.chem.MolFromSmiles(self.smiles[row]))
        self.chem.Kekulize(molecule, clearAromaticFlags=True)
        for atom in sorted((int(id) for _, id in atoms), reverse=True):
            molecule.RemoveAtom(atom)
        return self.chem.MolToSmiles(molecule) or "C"


class _Analogues(_Atoms):
    def _without(self, row, atoms):
        from gkat.data.chem.analogues import analogue

        return analogue(self.smiles[row], [int(id) for _, id in atoms]) or self.smiles[row]


WAYS = {"deleted": _Nodes, "atoms deleted": _Atoms, "atoms replaced": _Analogues}


def timing(name, folder, work):
    """With the comparable nodes and the picture, after a first one has loaded the libraries."""
    data = PLANTED[name](folder)[0] if name in PLANTED else READERS[name](folder, 0)
    run, seconds = work / (name if name in PLANTED else f"{name}-0"), []
    model = trained(data, run)
    for row in _test_rows(run)[:9]:
        start = time.perf_counter()
        model.effects(data, data.ids[row], plot=work / "effects.png")
        seconds.append(time.perf_counter() - start)
    return {"nodes": data.num_nodes, "median": np.median(seconds[1:]), "slowest": max(seconds[1:])}
