"""Random graphs, in each form of file, array and object, come back the same or are refused."""

import gzip
import shutil
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
import scipy.io
from rdkit import Chem
from torch_geometric.utils import from_networkx

import gkat

ROUNDS = 24
ODD = ["007", "7", "1e3", "NA", "null", "a b", "O'Neil", "Zoë", "東京", "a,b", "x;y", "<&>", "[]"]
ODD += ["()", "#1", "%2", "*", "a\\b", "-5", "=1+1", "true", 'say "hi"', "1.0", "source"]


def random_graph(rng, directed=None):
    """With self-loops and isolated nodes. Half of them have weights, and all have attributes."""
    directed = rng.random() < 0.5 if directed is None else directed
    graph = nx.DiGraph() if directed else nx.Graph()
    ids = [str(id) for id in rng.permutation(ODD)[: rng.integers(4, 12)]]
    for id in ids:
        graph.add_node(id, age=int(rng.integers(99)), town=str(rng.choice(["Oslo", "São Paulo"])))
    weighted, linked = rng.random() < 0.5, ids[: len(ids) - rng.integers(3)]
    for _ in range(rng.integers(2, 20)):
        weight = {"weight": float(rng.integers(1, 40) / 8)} if weighted else {}
        source, target = map(str, rng.choice(linked, 2))
        graph.add_edge(source, target, tie=str(rng.choice(["pp", "pd"])), **weight)
    return graph


@dataclass
class Form:
    """What `write` returns is read. The other fields say what the form can hold."""

    write: object
    first: int | None = None
    """The number of its first node, if it has no ids."""
    node_columns: tuple = ("age", "town")
    tie: str | None = "tie"
    weights: bool = True
    takes_directed: bool = True


def by_networkx(write, suffix, **options):
    def written(graph, folder):
        write(graph, folder / f"g{suffix}", **options)
        return folder / f"g{suffix}"

    return written


def pajek(graph, folder):
    nx.set_node_attributes(graph := graph.copy(), {n: str(a) for n, a in graph.nodes("age")}, "age")
    return by_networkx(nx.write_pajek, ".net")(graph, folder)


def sif(graph, folder):
    lines = [f"{node}\t" for node in nx.isolates(graph)]
    for node in graph:
        for tie in ("pp", "pd"):
            if targets := [other for other, data in graph[node].items() if data["tie"] == tie]:
                lines.append("\t".join([node, tie, *targets]))
    (folder / "g.sif").write_text("\n".join(lines), "utf-8")
    return folder / "g.sif"


def mtx(graph, folder):
    scipy.io.mmwrite(folder / "g.mtx", nx.to_scipy_sparse_array(graph))
    return folder / "g.mtx"


def arrays_of(graph):
    numbered = nx.convert_node_labels_to_integers(graph)
    weights = np.array([weight for *_, weight in numbered.edges(data="weight", default=1.0)])
    ages = np.array([[age + 0.0] for _, age in numbered.nodes("age")])
    return np.array(numbered.edges), weights, ages


def npz(graph, folder):
    edges, weights, ages = arrays_of(graph)
    np.savez(folder / "g.npz", edges=edges, edge_weight=weights, node_features=ages)
    return folder / "g.npz"


def tu(graph, folder):
    edges, _, ages = arrays_of(graph)
    parts = {"A": edges + 1, "graph_indicator": np.ones(len(ages)), "node_attributes": ages}
    for name, values in parts.items():
        np.savetxt(folder / f"G_{name}.txt", values, "%d", ", ")
    return folder


def ogb(graph, folder):
    edges, weights, ages = arrays_of(graph)
    (raw := folder / "set" / "raw").mkdir(parents=True)
    counts = {"num-node-list": [len(ages)], "num-edge-list": [len(edges)], "edge": edges}
    for name, values in (counts | {"edge_weight": weights, "node-feat": ages}).items():
        np.savetxt(raw / f"{name}.csv.gz", values, "%d" if name in counts else "%.3f", ",")
    return shutil.make_archive(folder / "set", "zip", folder, "set")


NUMBERED = {"node_columns": (), "tie": None}
FORMS = {
    "GraphML": Form(by_networkx(nx.write_graphml, ".graphml")),
    "GML": Form(by_networkx(nx.write_gml, ".gml")),
    "GEXF 1.1": Form(by_networkx(nx.write_gexf, ".gexf", version="1.1draft")),
    "GEXF 1.2": Form(by_networkx(nx.write_gexf, ".gexf.gz")),
    "Pajek": Form(pajek),
    "SIF": Form(sif, node_columns=(), tie="interaction", weights=False),
    "Matrix Market": Form(mtx, 1, **NUMBERED),
    "scipy": Form(lambda graph, _: nx.to_scipy_sparse_array(graph), 0, **NUMBERED),
    "numpy": Form(lambda graph, _: nx.to_numpy_array(graph), 0, **NUMBERED),
    "npz": Form(npz, 0, ("matrix",), None),
    "TU": Form(tu, 0, ("matrix",), None, weights=False),
    "OGB": Form(ogb, 0, ("matrix",), None),
    "networkx": Form(lambda graph, _: graph, takes_directed=False),
    "PyG": Form(lambda graph, _: from_networkx(graph), 0, takes_directed=False),
}


def check(data, graph, form):
    ids = [str(id) for id in data.nodes.ids]
    if form.first is not None:
        assert ids == [str(form.first + row) for row in range(len(graph))]
        ids = list(graph)
    assert sorted(ids) == sorted(graph)
    for name in form.node_columns:
        values = (
            data.nodes.matrix[:, 0].astype(int) if name == "matrix" else data.nodes.columns[name]
        )
        wanted = [graph.nodes[id]["age" if name == "matrix" else name] for id in ids]
        assert list(map(str, values)) == list(map(str, wanted))
    count, edges = data.edge_index.shape[1], data.edges.merged
    weights = [1.0] * count if edges.weight is None else edges.weight.tolist()
    ties = edges.columns[form.tie] if form.tie else [None] * count
    rows = zip(*data.edge_index, weights, ties, strict=True)
    assert {(ids[u], ids[v]): (weight, tie) for u, v, weight, tie in rows} == {
        (u, v): (each.get("weight", 1.0) if form.weights else 1.0, form.tie and each["tie"])
        for u, v, each in graph.to_directed().edges(data=True)
    }


@pytest.mark.parametrize("name", FORMS)
def test_a_graph_comes_back(name, tmp_path):
    form, refusals = FORMS[name], []
    for seed in range(ROUNDS):
        graph = random_graph(np.random.default_rng(seed))
        (folder := tmp_path / str(seed)).mkdir()
        directed = form.takes_directed and graph.is_directed()
        try:
            data = gkat.read(form.write(graph, folder), directed=directed)
        except gkat.InputError as error:
            refusals.append(str(error))
        else:
            check(data, graph, form)
    assert len(refusals) <= ROUNDS // 4, refusals


def random_molecule(rng):
    groups = ["C", "N", "O", "C(=O)", "c1ccc(cc1)", "C1CCN(CC1)", "[C@H](F)", "[C@@H](Cl)"]
    text = "C" + "".join(rng.choice(groups, rng.integers(1, 6))) + rng.choice(["Br", "/C=C/C"])
    return Chem.MolFromSmiles(text + rng.choice(["", "", ".Cl", ".[Na+].[I-]"]))


def molecule_file(suffix, molecules, names, values, folder):
    path = folder / f"m{suffix}"
    if ".sd" in suffix:
        with (gzip.open if suffix.endswith("gz") else open)(path, "wt", encoding="utf-8") as file:
            writer = Chem.SDWriter(file)
            writer.SetForceV3000(suffix == ".sd")
            for molecule, name, value in zip(molecules, names, values, strict=True):
                molecule.SetProp("_Name", name)
                molecule.SetProp("y", str(value))
                writer.write(molecule)
            writer.close()
        return path
    spellings = (Chem.MolToRandomSmilesVect(molecule, 1, 1)[0] for molecule in molecules)
    rows = list(zip(spellings, names, map(str, values), strict=True))
    header = [("smiles", "name", "y")] * (suffix == ".tsv")
    separator = "\t" if header else " "
    path.write_text("\n".join(map(separator.join, header + rows)), "utf-8")
    return path


@pytest.mark.parametrize("suffix", [".tsv", ".smi", ".sdf", ".sd", ".sdf.gz"])
def test_molecules_come_back(suffix, tmp_path):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        molecules = [random_molecule(rng) for _ in range(6)]
        names = ["acetic acid", *map(str, rng.permutation(["007", "NA", "Zoë", "a,b", "#1"]))]
        values = (rng.integers(99, size=6) + 0.5).tolist()
        path = molecule_file(suffix, molecules, names, values, tmp_path)
        data = gkat.read(path, target="column_3" if suffix == ".smi" else "y")
        assert data.ids.to_list() == names
        assert list(map(float, data.targets.to_series())) == values
        assert list(map(Chem.CanonSmiles, data.smiles)) == list(map(Chem.MolToSmiles, molecules))
        assert np.bincount(data.batch).tolist() == [each.GetNumAtoms() for each in molecules]
        assert data.num_edges == sum(each.GetNumBonds() for each in molecules)
