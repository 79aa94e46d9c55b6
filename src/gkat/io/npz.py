"""One graph in an `.npz`, as an edge list or as CSR matrices."""

import math
import struct
import tokenize
import zipfile
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data import limits
from gkat.data.dataset import Dataset, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable
from gkat.data.memmap import in_file, is_mapped
from gkat.data.origin import Origin
from gkat.data.pairs import LINKS
from gkat.data.schema import Schema
from gkat.data.splits import MASKS, split_from_masks
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.io.tables.unpack import DAMAGE
from gkat.notes import note
from gkat.words import listed

_DAMAGE = (*DAMAGE, TypeError, SyntaxError, tokenize.TokenError)
LEAST_MAPPED = 1 << 26
"""An array of so many bytes stays in its file, unless it is compressed."""
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip's member: the lengths of two fields after it


class _Archive:
    """Loads only the arrays that are asked for, so pickled extras beside them do no harm."""

    def __init__(self, file: zipfile.ZipFile, path: Path) -> None:
        self.file, self.path = file, path
        self.unpacked = 0
        self.names = [name.removesuffix(".npy") for name in file.namelist()]
        self.unread = dict.fromkeys(self.names)

    def pick(self, *names: str) -> str | None:
        return next((name for name in names if name in self.names), None)

    def __getitem__(self, name: str) -> np.ndarray:
        if f"{name}.npy" not in self.file.namelist():
            raise InputError(f"{self.path} lacks the array {name!r}.")
        self.unread.pop(name, None)
        try:
            entry = self.file.getinfo(f"{name}.npy")
            if entry.compress_type == zipfile.ZIP_STORED and entry.file_size >= LEAST_MAPPED:
                return self._mapped(entry)
            self._check_size(entry)
            with self.file.open(entry) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        except InputError:
            raise
        except (*_DAMAGE, MemoryError) as error:
            if "allow_pickle" in str(error):
                raise InputError(
                    f"{self.path}: {name!r} holds pickled objects, which are never loaded. "
                    "Save it as an array of numbers or strings."
                ) from None
            raise InputError(f"{self.path}: the array {name!r} is damaged: {error}.") from None

    def _check_size(self, entry: zipfile.ZipInfo) -> None:
        self.unpacked += entry.file_size
        packed, advice = self.path.stat().st_size, "write it with numpy.savez, not savez_compressed"
        limits.check_unpacked(self.unpacked, packed, str(self.path), advice, arrays=True)
        with self.file.open(entry) as member:
            _header(member, entry.file_size)

    def _mapped(self, entry: zipfile.ZipInfo) -> np.ndarray:
        with self.file.open(entry) as member:
            shape, fortran, dtype = _header(member, entry.file_size)
            if dtype.hasobject:
                raise ValueError("it needs allow_pickle")
            start = entry.header_offset + _LOCAL_HEADER.size + member.tell()
            while member.read(1 << 22):  # zipfile compares the checksum at the end
                pass
        with self.path.open("rb") as file:
            file.seek(entry.header_offset)
            start += sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
        return in_file(self.path, start, shape, dtype, fortran)

    def csr(self, stem: str) -> csr_array:
        data, indices, indptr, shape = (
            self[f"{stem}_{part}"] for part in ("data", "indices", "indptr", "shape")
        )
        arrays.numeric(data, f"{self.path}: {stem}_data")
        try:
            matrix = csr_array((data.astype(np.float64), indices, indptr), shape=tuple(shape))
            matrix.check_format(full_check=True)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{self.path}: {stem}_* is not a CSR matrix: {error}.") from None
        return matrix


def _header(member: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = np.lib.format.read_magic(member) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(member)
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > size - member.tell():
        raise ValueError(f"it declares the shape {shape}, but holds {size:,} bytes")
    return shape, fortran, dtype


def accepts(options: Options, schema: Schema | None) -> bool:
    return isinstance(options.path, str | PathLike) and Path(options.path).suffix.lower() == ".npz"


def read(options: Options, schema: Schema | None) -> Dataset:
    path = arrays.archive_path(options, schema)
    try:
        file = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an .npz archive ({error}). Write it with numpy.savez."
        ) from None
    with file:
        data = _read(
            archive := _Archive(file, path), options, bool(schema and schema.target.kind == LINKS)
        )
    if schema is None and archive.unread:
        note(
            f"{path}: the arrays {listed(list(archive.unread))} are not used. Features are "
            "node_features, labels are node_labels, and a split is train_masks, val_masks and "
            "test_masks."
        )
    return data


def _read(archive: _Archive, options: Options, about_links: bool) -> Dataset:
    path, where = archive.path, str(archive.path)
    matrix = labels = weight = None
    if archive.pick("attr_data"):
        matrix = archive.csr("attr")
    elif name := archive.pick("node_features", "attr_matrix", "features", "x"):
        matrix = np.atleast_1d(archive[name])
    if name := archive.pick("node_labels", "labels", "y"):
        labels = np.atleast_1d(archive[name])

    if archive.pick("adj_data"):
        adjacency = archive.csr("adj").tocoo()
        num_nodes = adjacency.shape[0]
        if adjacency.shape != (num_nodes, num_nodes):
            raise InputError(f"{path}: adj_shape is {adjacency.shape}, which is not square.")
        adjacency.eliminate_zeros()
        pairs = np.stack([adjacency.row, adjacency.col])
        weight = adjacency.data if (adjacency.data != 1).any() else None
    elif name := archive.pick("edges", "edge_index"):
        pairs = arrays.numeric(archive[name], f"{path}: {name}")
        pairs = pairs.T if name == "edges" and pairs.shape[1:] == (2,) else pairs
        sized = labels if matrix is None else matrix
        if sized is None:
            known = pairs[np.isfinite(pairs)] if pairs.dtype.kind == "f" else pairs
            num_nodes = max(int(known.max()) + 1, 0) if known.size else 0
            where = f"{path}, whose edges name node {num_nodes - 1:,},"
        else:
            num_nodes = sized.shape[0]
        if name := archive.pick("edge_weight", "edge_weights"):
            weight = archive[name]
    elif archive.pick("train") and (options.task == LINKS or about_links):
        return _held_out_links(archive, options, matrix)
    elif archive.pick("format") and archive.pick("shape"):
        raise InputError(
            f"{path} is a scipy sparse matrix. In Python, pass `scipy.sparse.load_npz(path)` to "
            "gkat.read or gkat.fit."
        )
    else:
        raise InputError(
            f"{path} holds no graph: it needs 'edges', or 'adj_data', 'adj_indices', 'adj_indptr' "
            f"and 'adj_shape'. Its arrays are {listed(archive.names) or 'none'}."
        )
    if num_nodes == 0:
        raise InputError(f"{path} has no nodes.")
    limits.check_graph_size(num_nodes, pairs.size // 2, where, is_mapped(pairs))
    if matrix is not None:
        limits.check_features(matrix.shape[-1] if matrix.ndim > 1 else 1, str(path))
        if not is_mapped(matrix):
            limits.check_memory(4 * matrix.size, f"{path} has {matrix.size:,} feature values")
    if labels is not None and labels.ndim > 1:
        limits.check_columns(labels.shape[1], f"{path}: the label array")
    pairs = arrays.endpoints(pairs, num_nodes, f"{path}: the edge list", keep_mapped=True)
    if weight is not None:
        weight = arrays.weights(weight, pairs.shape[1], str(path))

    origin = Origin(str(path))
    edges = Edges([EdgeTable(pairs, weight, origin=origin)], not options.directed, "uncounted")
    if is_mapped(pairs) or is_mapped(weight):
        _ = edges.merged  # now, since the file may be written over before training

    targets = pl.DataFrame()
    if labels is not None:
        targets = arrays.label_columns(labels, num_nodes, options.task, f"{path}: the label array")
    if matrix is not None:
        arrays.note_codes(matrix, f"{path}: the feature matrix")
        matrix = arrays.feature_matrix(matrix, num_nodes, f"{path}: the feature matrix")
    masks = {
        part: archive[name]
        for part, mask in MASKS.items()
        if (name := archive.pick(f"{mask}s", mask))
    }
    return Dataset.of(
        options.schema(),
        NodeTable(row_numbers(num_nodes), origin=origin, matrix=matrix),
        edges,
        targets=targets,
        split=split_from_masks(masks, num_nodes, options.split, str(path)),
    )


def _held_out_links(archive: _Archive, options: Options, matrix: Any) -> Dataset:
    """[rows, 2] arrays called `train`, `valid` and `test`, with non-links such as `test_neg`."""
    where, parts = str(archive.path), ("train", "val", "valid", "test")
    names = [name for part in parts for name in (part, f"{part}_neg") if archive.pick(name)]
    each = [arrays.numeric(archive[name], f"{where}: {name}") for name in names]
    each = [pairs.T if pairs.shape[1:] == (2,) else pairs for pairs in each]
    highest = max(np.nan_to_num(pairs, posinf=0).max(initial=0) for pairs in each)
    size = int(highest) + 1 if matrix is None else matrix.shape[0]
    limits.check_graph_size(size, sum(pairs.size for pairs in each) // 2, where)
    each = [arrays.endpoints(p, size, f"{where}: {n}") for n, p in zip(names, each, strict=True)]
    rows = np.arange(len(names)).repeat([pairs.shape[1] for pairs in each])
    columns = {
        "split": [name.removesuffix("_neg") for name in names],
        "link": [not name.endswith("_neg") for name in names],
    }
    table = EdgeTable(np.hstack(each), None, pl.DataFrame(columns)[rows], origin := Origin(where))
    if matrix is not None:
        matrix = arrays.feature_matrix(matrix, size, f"{where}: the feature matrix")
    nodes = NodeTable(row_numbers(size), origin=origin, matrix=matrix)
    return Dataset.of(options.schema(), nodes, Edges([table], not options.directed, "uncounted"))
