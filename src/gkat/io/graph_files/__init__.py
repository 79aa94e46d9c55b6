"""Files that hold a whole graph, and adjacency matrices, each as a node table and an edge table."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gkat.errors import InputError
from gkat.io.graph_files.gexf import read_gexf
from gkat.io.graph_files.gml import read_gml
from gkat.io.graph_files.graphml import read_graphml
from gkat.io.graph_files.markup import PROLOG, as_declared
from gkat.io.graph_files.matrix import is_matrix, read_matrix
from gkat.io.graph_files.mtx import read_mtx
from gkat.io.graph_files.pajek import read_pajek
from gkat.io.graph_files.records import GraphFile
from gkat.io.graph_files.sif import read_sif
from gkat.io.source import preview
from gkat.io.tables.decode import decode
from gkat.io.tables.unpack import read_bytes

__all__ = ["GraphFile", "format_of", "is_graph_file", "is_matrix", "read_graph_file", "read_matrix"]


class Format(NamedTuple):
    name: str
    read: Callable[..., GraphFile]
    """From UTF-8 text and the name that messages give the file."""
    suffixes: tuple[str, ...]
    start: bytes | None = None
    """A pattern that tells the format whatever the suffix: people shorten .graphml to .gml."""
    is_matrix: bool = False
    """Whether `read` also takes `bipartite`."""


_COMMENTS = rb"(?:\s|[%#][^\n]*+)*+"
_XML = PROLOG + rb"(?:<!DOCTYPE\s+|<(?:\w+:)?)"
# A banner over a bare list of edges, without the sizes, is a comment in a table.
_MATRIX = rb"(?i)\s*%+ ?MatrixMarket.*\n(?:\s|%.*)*+\d+[ \t]+\d+[ \t]+\d+[ \t]*\n"
_GML = _COMMENTS + rb'(?:\w+[ \t]+(?:"[^"]*"|[\d.]+)\s+){0,3}graph\s*\[\s'
_PAJEK = _COMMENTS + rb"(?i:\*network\b|\*vertices\s+\d)"
FORMATS = [
    Format("GraphML", read_graphml, (".graphml", ".graphmlz", ".xml"), _XML + rb"graphml\b"),
    Format("GEXF", read_gexf, (".gexf",), _XML + rb"gexf\b"),
    Format("GML", read_gml, (".gml",), _GML),
    Format("Pajek", read_pajek, (".net", ".paj"), _PAJEK),
    Format("SIF", read_sif, (".sif",)),
    Format("Matrix Market", read_mtx, (".mtx", ".mm"), _MATRIX, is_matrix=True),
]
_ALSO_OF_TABLES = (".net",)


def format_of(given: Any, as_edges: bool = False) -> Format | None:
    """By a file's start, or else by its name. `as_edges` says that it came as an edge table."""
    seen = preview(given)
    by_start = [each for each in FORMATS if each.start and re.match(each.start, seen.text)]
    if as_edges and seen.suffix in _ALSO_OF_TABLES and not by_start:
        return None
    return next(iter(by_start or [each for each in FORMATS if seen.suffix in each.suffixes]), None)


def is_graph_file(given: Any, as_edges: bool = False) -> bool:
    return format_of(given, as_edges) is not None


def read_graph_file(path: Path, bipartite: bool | None = None) -> GraphFile:
    found = format_of(path)
    assert found is not None
    if bipartite is not None and not found.is_matrix:
        raise InputError(
            f"--{'' if bipartite else 'no-'}bipartite does not apply to {path}: in {found.name}, "
            "each node has an id of its own. Leave it out."
        )
    raw = decode(as_declared(read_bytes(path)), str(path))
    return found.read(raw, str(path), *([bipartite] if found.is_matrix else []))
