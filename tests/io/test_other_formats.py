"""A known format that is not read is named, and its advice works."""

import json
import pickle
import re

import networkx
import numpy
import pytest
import scipy.io
import scipy.sparse
import torch
from rdkit import Chem

from gkat import InputError, read

GRAPH = networkx.path_graph(4)
MATRIX = networkx.to_numpy_array(GRAPH)
LEDA = "LEDA.GRAPH\nstring\nint\n-2\n4\n|{a}|\n|{b}|\n|{c}|\n|{d}|\n3\n"
LEDA += "1 2 0 |{1}|\n2 3 0 |{1}|\n3 4 0 |{1}|\n"
WRITERS = {
    "g.g6": lambda path: networkx.write_graph6(GRAPH, path, header=False),
    "g.s6": lambda path: networkx.write_sparse6(GRAPH, path),
    "g.gw": lambda path: path.write_text(LEDA),
    "g.adjlist": lambda path: networkx.write_adjlist(GRAPH, path),
    "adjacency.txt": lambda path: networkx.write_adjlist(GRAPH, path),
    "g.json": lambda path: path.write_text(json.dumps(networkx.node_link_data(GRAPH))),
    "cytoscape.json": lambda path: path.write_text(json.dumps(networkx.cytoscape_data(GRAPH))),
    "g.mat": lambda path: scipy.io.savemat(path, {"A": MATRIX}),
    "g.npy": lambda path: numpy.save(path, MATRIX),
    "g.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(MATRIX)),
}


def follow(path):
    """Run the Python that the refusal of a file suggests."""
    with pytest.raises(InputError) as refusal:
        read(path)
    (code,) = re.findall("`([^`]*[(][^`]*)`", str(refusal.value))
    return eval(code, globals() | {"path": str(path), "name": "A", "key": "edges"})


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_the_advice_gives_the_graph(name, tmp_path):
    WRITERS[name](tmp_path / name)
    data = read(follow(tmp_path / name))
    assert (data.num_nodes, data.num_edges) == (4, 3)


def test_the_advice_gives_the_molecule(tmp_path):
    Chem.MolToPDBFile(Chem.MolFromSmiles("CCO"), str(tmp_path / "m.pdb"))
    assert follow(tmp_path / "m.pdb") == "CCO"


SIGNED = {
    "DOT": "// made by hand\ndigraph G {\na -> b\nb -> c\n}\n",
    "CX": '[{"numberVerification":[{"longNumber":281474976710655}]}]',
    "JSON": "[[0, 1],\n[1, 2]]\n",
    "XGMML": '<?xml version="1.0"?>\n<graph label="g" xmlns="http://www.cs.rpi.edu/XGMML">\n',
    "DL": "DL n=3\nformat = edgelist1\ndata:\n1 2\n2 3\n",
    "GDF": "nodedef>name VARCHAR,label VARCHAR\na,A\nedgedef>node1 VARCHAR,node2 VARCHAR\na,a\n",
    "DIMACS": "c a path\np edge 3 2\ne 1 2\ne 2 3\n",
    "RDF": "<http://x/a> <http://x/knows> <http://x/b> .\n",
    "RDF,": "@prefix x: <http://x/> .\nx:a x:knows x:b .\n",
    "pickle": pickle.dumps(GRAPH),
    "HDF5": b"\x89HDF\r\n\x1a\n\0\0",
    "R data": b"X\n\0\0\0\x03\0\x04",
    "Mol2": "@<TRIPOS>MOLECULE\nethanol\n",
}


@pytest.mark.parametrize("name", SIGNED)
def test_a_format_is_told_by_its_content(name, tmp_path):
    content, path = SIGNED[name], tmp_path / "graph.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    for given in {"path": path}, {"edges": path}, {"edges": [path, path]}:
        with pytest.raises(InputError, match=f"graph.txt is .*{name}.* does not read. \\w"):
            read(**given)


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("ring.graph", "4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
        ("g.adjlist", "0 1 2\n1 2 0\n2 0 1\n", "adjacency list"),
        ("g.lgl", "# a\nb 1\nc 2\n", "LGL"),
        ("g.tgf", "1 a\n2 b\n#\n1 2\n", "Trivial Graph Format"),
    ],
)
def test_rows_that_look_like_edges_are_told_by_the_suffix(file, text, name, tmp_path):
    (tmp_path / file).write_text(text)
    with pytest.raises(InputError, match=name):
        read(edges=tmp_path / file)


def test_a_torch_file_is_never_loaded(tmp_path):
    torch.save({"edge_index": torch.zeros(2, 3)}, tmp_path / "data.bin")
    with pytest.raises(InputError, match=r"PyTorch file.*never loaded"):
        read(tmp_path / "data.bin")


@pytest.mark.parametrize("suffix", [".graph", ".adj", ".mat", ".dl", ".net", ".dat"])
@pytest.mark.parametrize("text", ["1 2\n2 3\n3 4\n", "source,target,weight\na,b,1\nb,c,2\nc,d,1\n"])
def test_an_edge_table_under_such_a_suffix_is_still_read(suffix, text, tmp_path):
    (tmp_path / f"g{suffix}").write_text(text)
    assert read(edges=tmp_path / f"g{suffix}").num_edges == 3


def test_named_columns_make_any_text_a_table(tmp_path):
    (path := tmp_path / "g.nt").write_text("<x:a> <x:knows> <x:b> .\n<x:b> <x:knows> <x:c> .\n")
    assert read(edges=path, edge_source="column_1", edge_target="column_3").num_nodes == 3
