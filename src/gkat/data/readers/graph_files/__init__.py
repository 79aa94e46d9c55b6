"""GraphML, GML, Matrix Market and adjacency matrices, each as a node table and an edge table."""

from pathlib import Path

import numpy as np
from scipy.sparse import issparse

from gkat.data.readers.graph_files.result import GraphFile

__all__ = ["GraphFile", "is_graph_file", "is_matrix", "read_graph_file", "read_matrix"]


def is_graph_file(path: Path) -> bool:
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    suffix = Path(path.stem).suffix if packed else path.suffix
    return suffix.lower() in (".graphml", ".xml", ".gml", ".mtx", ".mm")


def is_matrix(obj: object) -> bool:
    return issparse(obj) or (isinstance(obj, np.ndarray) and obj.ndim == 2)


def read_graph_file(path: Path, notes: list[str]) -> GraphFile:
    raise NotImplementedError


def read_matrix(obj: object, notes: list[str]) -> GraphFile:
    raise NotImplementedError
