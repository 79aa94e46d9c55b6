"""GraphML, GML, Matrix Market and adjacency matrices, each as a node table and an edge table."""

import re
from pathlib import Path

from gkat.io.graph_files.gml import read_gml
from gkat.io.graph_files.graphml import as_declared, read_graphml
from gkat.io.graph_files.matrix import is_matrix, read_matrix
from gkat.io.graph_files.mtx import read_mtx
from gkat.io.graph_files.result import GraphFile
from gkat.io.tables.decode import decode, read_bytes

__all__ = ["GraphFile", "is_graph_file", "is_matrix", "read_graph_file", "read_matrix"]

_READERS = {
    ".graphml": read_graphml,
    ".graphmlz": read_graphml,
    ".xml": read_graphml,
    ".gml": read_gml,
    ".mtx": read_mtx,
    ".mm": read_mtx,
}


def is_graph_file(path: Path) -> bool:
    return _suffix(path) in _READERS


def read_graph_file(path: Path) -> GraphFile:
    name = str(path)
    raw = decode(as_declared(read_bytes(path)), name)
    # People also shorten .graphml to .gml.
    reader = read_graphml if re.match(rb"\s*<", raw) else _READERS[_suffix(path)]
    return reader(raw, name)


def _suffix(path: Path) -> str:
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    return (Path(path.stem) if packed else path).suffix.lower()
