"""A node or graph property set of the Open Graph Benchmark (Hu et al. 2020), as downloaded."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable
from gkat.data.limits import check_graph_size, check_table_size
from gkat.data.names import found, require
from gkat.data.origin import Origin
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.options import Options
from gkat.io.source import existing, is_table
from gkat.io.tables.unpack import (
    DAMAGE,
    check_members,
    damage_reported,
    data_members,
    decompressed,
    read_bytes,
    read_member,
)
from gkat.notes import note
from gkat.words import counted, listed, shown

_MARKS = ("num-node-list", "num-node-dict", "data.npz", "edge_index_dict.npz")
_PARTS = {"train": TRAIN, "valid": VAL, "test": TEST}
Loaders = dict[str, Callable[[], bytes]]


def accepts(options: Options, schema: Schema | None) -> bool:
    if not isinstance(options.graph, str | os.PathLike):
        return False
    path = Path(os.path.expanduser(options.graph))  # noqa: PTH111
    try:
        with _opened(path) as loaders:
            return bool(_raw_folders(loaders)) and not is_table(path)
    except DAMAGE:
        return False


def read(options: Options, schema: Schema | None) -> Dataset:
    path = existing(options.graph)
    options.allow(["--directed", "--split", "--ignore"], f"{path}, an OGB data set")
    with _opened(path) as loaders:
        files = _Files(path, loaders)
        data = _read(files, options, schema)
    if schema is None and files.unread:
        note(
            f"{path}: not read: {listed(files.unread)}."
            + (" A .pt file can run code." if any(n.endswith(".pt") for n in files.unread) else "")
        )
    return data


@contextmanager
def _opened(path: Path) -> Iterator[Loaders]:
    """The files of a folder or a zip, under their paths within it."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:

            def loader(member: zipfile.ZipInfo) -> Callable[[], bytes]:
                def load() -> bytes:
                    check_members([member], path.stat().st_size, str(path))
                    with damage_reported(str(path), "archive"):
                        raw = read_member(archive, member)
                        return decompressed(raw, len(raw), str(path / member.filename))

                return load

            yield {member.filename: loader(member) for member in data_members(archive)}
        return
    patterns = ["*", "raw/*", "*/raw/*", "split/*/*", "*/split/*/*"]
    patterns += ["../split/*/*"] if path.resolve().name == "raw" else []
    files = (f for pattern in patterns for f in path.glob(pattern) if f.is_file())
    yield {
        file.relative_to(path).as_posix(): (lambda file=file: read_bytes(file))  # type: ignore[misc]
        for file in sorted(files)
        if not file.name.startswith(".")
    }


def _stem(member: str) -> str:
    return PurePosixPath(member).name.removesuffix(".gz").removesuffix(".csv")


def _raw_folders(loaders: Loaders) -> list[PurePosixPath]:
    def marks(member: PurePosixPath) -> bool:
        binary = member.suffix == ".npz" and member.parent.name != "raw"
        return _stem(member.name) in _MARKS and not binary

    return sorted({member.parent for member in map(PurePosixPath, loaders) if marks(member)})


class _Files:
    """Tables of numbers without headers. It remembers which of them were never asked for."""

    def __init__(self, path: Path, loaders: Loaders) -> None:
        raw, *others = _raw_folders(loaders)
        if others:
            raise InputError(f"{path} holds several OGB sets: {listed([raw, *others])}. Pass one.")
        self.path, self.loaders = path, loaders
        self.raw = {_stem(m): m for m in loaders if PurePosixPath(m).parent == raw}
        splits = (raw.parent if raw.name == "raw" else raw) / "split", PurePosixPath("../split")
        self.splits: dict[str, dict[str, str]] = {}
        for member in map(PurePosixPath, sorted(loaders)):
            if member.parent.parent in splits:
                self.splits.setdefault(member.parent.name, {})[_stem(member.name)] = str(member)
        self.unread = [*self.raw.values(), *(m for s in self.splits.values() for m in s.values())]

    def name(self, stem: str) -> str:
        return str(self.path / self.raw.get(stem, stem))

    def table(self, member: str) -> pl.DataFrame:
        self.unread.remove(member)
        raw, name = self.loaders[member](), str(self.path / member)
        if not raw.strip():
            return pl.DataFrame()
        check_table_size(raw.count(b"\n"), raw.count(b",", 0, raw.find(b"\n")) + 1, name)
        with damage_reported(name, "CSV file"):
            # A first line that is blank is a missing label, which polars would skip.
            header = ",".join(map(str, range(raw.partition(b"\n")[0].count(b",") + 1)))
            text = header.encode() + b"\n" + raw
            return pl.read_csv(text, infer_schema_length=None, null_values=["", "nan", "NaN"])

    def numbers(self, stem: str, rows: int | None = None, member: str = "") -> np.ndarray:
        """[rows, columns]. Whole numbers keep an integer type unless some are missing."""
        name = str(self.path / member) if member else self.name(stem)
        if not member and stem not in self.raw:
            raise InputError(f"{name}.csv.gz is missing. Download the data set again.")
        frame = self.table(member or self.raw[stem])
        if rows is not None and frame.height != rows:
            raise InputError(
                f"{name} has {counted(frame.height, 'row')}, but {rows:,} are needed. "
                "Download the data set again."
            )
        for column in (column for column in frame if not column.dtype.is_numeric()):
            values = column.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
            if len(bad := (values.is_null() & column.is_not_null()).arg_true()):
                raise InputError(
                    f"{name}, line {bad[0] + 1}: {shown(column[bad[0]])} is not a number. "
                    "OGB's files hold only numbers, with no header. Correct or remove the file."
                )
            frame = frame.with_columns(values)
        return frame.to_numpy()

    def counts(self, stem: str, rows: int | None = None) -> np.ndarray:
        values = self.numbers(stem, rows)
        if values.shape[1] != 1 or values.dtype.kind != "i" or (values < 0).any():
            raise InputError(f"{self.name(stem)} must hold a count for each graph, one a line.")
        return values[:, 0]


def _read(files: _Files, options: Options, schema: Schema | None) -> Dataset:
    where = str(files.path)
    if "num-node-list" not in files.raw:
        kind = "is in OGB's binary layout" if "data.npz" in files.raw else "has several node types"
        raise InputError(
            f"{where} {kind}, which is not read. Load it with the ogb package, and pass a PyG "
            "graph to gkat.fit, through to_homogeneous() if it has several node types."
        )
    sizes = files.counts("num-node-list")
    check_graph_size(num_nodes := sum(sizes.tolist()), 0, where)
    if not num_nodes:
        raise InputError(f"{where} has no nodes.")
    index = _edge_index(files, sizes)
    per_graph = "graph-label" in files.raw or (len(sizes) > 1 and "node-label" not in files.raw)
    per_graph = per_graph if schema is None else schema.target.table == "graph"
    if per_graph and not sizes.all():
        raise InputError(f"{files.name('num-node-list')}: graph {sizes.argmin()} has no nodes.")

    ignore = [*options.ignore, *(schema.ignore if schema else ())]
    inputs = [stem for stem in files.raw if stem.startswith(("node_", "edge_", "node-f", "edge-f"))]
    for name in options.ignore if schema is None else ():
        require(name, inputs, "--ignore", where)
    for stem in found(ignore, inputs):
        files.unread.remove(files.raw.pop(stem))
    matrix, node_columns = _inputs(files, "node", num_nodes, per_graph)
    features, edge_columns = _inputs(files, "edge", index.shape[1], per_graph)
    if features is not None:
        edge_columns += arrays.named_columns(features, "edge_feat").get_columns()
    if matrix is not None:
        matrix = arrays.feature_matrix(matrix, num_nodes, files.name("node-feat"))
    weight = None
    if "edge_weight" in files.raw:
        values = files.numbers("edge_weight", index.shape[1])
        weight = arrays.weights(values, index.shape[1], files.name("edge_weight"))

    rows, stem = (len(sizes), "graph-label") if per_graph else (num_nodes, "node-label")
    targets, split, origin = pl.DataFrame(), None, Origin(where)
    if schema is None:
        split = _split(files, rows, options.split)
        if stem in files.raw:
            labels = files.numbers(stem, rows)
            targets = arrays.label_columns(labels, rows, options.task, files.name(stem))
    edges = EdgeTable(index, weight, pl.DataFrame(edge_columns), origin)
    batch = np.repeat(np.arange(len(sizes)), sizes)
    return Dataset.of(
        options.schema(),
        NodeTable(row_numbers(num_nodes), pl.DataFrame(node_columns), origin, matrix),
        Edges([edges], not options.directed, "uncounted"),
        GraphTable(row_numbers(rows), batch, origin=origin) if per_graph else None,
        targets=targets,
        split=split,
    )


def _edge_index(files: _Files, sizes: np.ndarray) -> np.ndarray:
    """Each graph numbers its own nodes from 0."""
    counted_by_file = "num-edge-list" in files.raw or len(sizes) > 1
    counts = files.counts("num-edge-list", len(sizes)) if counted_by_file else None
    pairs = files.numbers("edge", None if counts is None else sum(counts.tolist()))
    check_graph_size(sizes.sum(), len(pairs), str(files.path))
    index = arrays.endpoints(pairs.T, int(sizes.max()), files.name("edge"))
    graph = np.repeat(np.arange(len(sizes)), len(pairs) if counts is None else counts)
    if len(bad := np.flatnonzero((index >= sizes[graph]).any(axis=0))):
        raise InputError(
            f"{files.name('edge')}, line {bad[0] + 1}: graph {graph[bad[0]]} has only "
            f"{counted(sizes[graph[bad[0]]], 'node')}. Number each graph's nodes from 0."
        )
    return (index + (sizes.cumsum() - sizes)[graph]).astype(np.int32)


def _inputs(
    files: _Files, noun: str, rows: int, per_graph: bool
) -> tuple[np.ndarray | None, list[pl.Series]]:
    """The features that are numbers, and the columns: category codes, and files like node_year."""
    matrix, columns = None, []
    if (stem := f"{noun}-feat") in files.raw and rows:
        matrix = files.numbers(stem, rows)
        if per_graph and matrix.dtype.kind == "i":
            note(f"{files.name(stem)} holds whole numbers, which are taken as category codes.")
            codes = arrays.named_columns(matrix, f"{noun}_feat")
            matrix, columns = None, codes.cast(pl.String).cast(pl.Categorical).get_columns()
        else:
            arrays.note_codes(matrix, files.name(stem))
    for stem in files.raw:
        if stem.startswith(f"{noun}_") and stem != "edge_weight" and "." not in stem and rows:
            note(f"{files.name(stem)} is an input. Pass --ignore {stem} to leave it out.")
            columns += arrays.named_columns(files.numbers(stem, rows), stem).get_columns()
    return matrix, columns


def _split(files: _Files, rows: int, number: int | None) -> np.ndarray | None:
    names = [name for name, parts in files.splits.items() if "train" in parts]
    if not 0 <= (number or 0) < len(names):
        if number is None:
            return None
        raise InputError(
            f"{files.path} stores {counted(len(names), 'split')} as CSV files, numbered from 0, "
            f"so --split {number} names none."
        )
    name, split = names[number or 0], np.full(rows, UNUSED)
    for stem, member in files.splits[name].items():
        if stem not in _PARTS:
            continue
        listed_rows = files.numbers(stem, member=member).ravel()
        if not np.isin(listed_rows, np.flatnonzero(split == UNUSED)).all():
            raise InputError(
                f"{files.path / member} must list rows from 0 to {rows - 1:,} that are in no other "
                "part. Correct it, or remove the folder to draw a new split."
            )
        split[listed_rows.astype(np.int64)] = _PARTS[stem]
    choice = f" --split picks one of {listed(names)}, counting from 0." if names[1:] else ""
    note(f"{files.path}: the stored split {shown(name)} is used.{choice}")
    return split
