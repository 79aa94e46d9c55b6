"""Files that hold a whole graph, and adjacency matrices, each as a node table and an edge table."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gkat.io.graph_files.gml import read_gml
from gkat.io.graph_files.graphml import as_declared, read_graphml
from gkat.io.graph_files.matrix import is_matrix, read_matrix
from gkat.io.graph_files.mtx import read_mtx
from gkat.io.graph_files.records import GraphFile
from gkat.io.source import format_suffix
from gkat.io.tables.decode import decode
from gkat.io.tables.unpack import read_bytes

__all__ = ["GraphFile", "is_graph_file", "is_matrix", "read_graph_file", "read_matrix"]


class Format(NamedTuple):
    read: Callable[[bytes, str], GraphFile]
    """From UTF-8 text and the name that messages give the file."""
    suffixes: tuple[str, ...]
    start: bytes | None = None
    """A pattern that tells the format whatever the suffix: people shorten .graphml to .gml."""


FORMATS = [
    Format(read_graphml, (".graphml", ".graphmlz", ".xml"), start=rb"\s*<"),
    Format(read_gml, (".gml",)),
    Format(read_mtx, (".mtx", ".mm")),
]


def is_graph_file(path: Path) -> bool:
    return any(format_suffix(path) in each.suffixes for each in FORMATS)


def read_graph_file(path: Path) -> GraphFile:
    raw = decode(as_declared(read_bytes(path)), str(path))
    by_start = [each for each in FORMATS if each.start and re.match(each.start, raw)]
    by_suffix = [each for each in FORMATS if format_suffix(path) in each.suffixes]
    return (by_start or by_suffix)[0].read(raw, str(path))
