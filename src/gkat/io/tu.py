"""Many graphs in the TU format (Morris et al. 2020), as a zip or a folder."""

import os
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges, EdgeTable
from gkat.data.limits import check_graph_size, check_table_size
from gkat.data.origin import Origin, first
from gkat.data.schema import Schema, TargetKind
from gkat.errors import InputError
from gkat.io import arrays
from gkat.io.molecule_files import is_sdf
from gkat.io.options import Options
from gkat.io.source import is_table, preview
from gkat.io.tables.decode import blocks, decode
from gkat.io.tables.unpack import DAMAGE, check_members, read_bytes, read_member
from gkat.notes import collect_notes, note
from gkat.words import counted, listed, shown


class _Files:
    """The files `<name>_<part>.txt` of one set."""

    def __init__(self, path: Path, members: list[str], load: Callable[[str], bytes]) -> None:
        self.path, self.members, self.load = path, members, load
        # macOS adds a hidden `._` twin of each file to an archive.
        sets = [m for m in members if m.endswith("_A.txt") and not Path(m).name.startswith("._")]
        if not sets:
            raise InputError(
                f"{path} is not a TU set: it has no file named <name>_A.txt. Nor is it an OGB set, "
                "with raw/num-node-list.csv.gz. "
                "Pass tables one by one, with --edges and --nodes."
            )
        if len(sets) > 1:
            raise InputError(f"{path} holds several TU sets: {listed(sets)}. Pass one of them.")
        self.stem = sets[0].removesuffix("A.txt")
        parts = (m.removeprefix(self.stem) for m in members if m.startswith(self.stem))
        self.unread = [part for part in parts if "readme" not in part.lower()]

    def has(self, part: str) -> bool:
        return f"{self.stem}{part}.txt" in self.members

    def name(self, part: str) -> str:
        return str(self.path / f"{self.stem}{part}.txt")

    def numbers(
        self, part: str, *, whole: bool, rows: int | None = None, width: int | None = None
    ) -> tuple[np.ndarray, Origin]:
        name = self.name(part)
        if not self.has(part):
            raise InputError(f"{name} is missing. A TU set needs it.")
        self.unread.remove(f"{part}.txt")
        raw = self.load(f"{self.stem}{part}.txt")
        with collect_notes():
            raw = decode(raw, name) if raw.strip() else b"\n"
        role = "edges" if part == "A" or part.startswith("edge") else "nodes"
        check_table_size(raw.count(b"\n"), 1, name, role)
        text = [pl.Series([block.decode()]).str.split("\n")[0] for _, block in blocks(raw)]
        lines = pl.concat(text).str.strip_chars(" \t,")
        origin = Origin(name, (lines != "").arg_true().to_numpy() + 1)
        lines = lines.filter(lines != "")
        if rows is not None and len(lines) != rows:
            raise InputError(f"{name} has {counted(len(lines), 'row')}, but {rows:,} are needed.")
        if len(lines):
            check_table_size(len(lines), lines[0].count(",") + 1, name)
        cells = lines.str.split(",")
        width = width or (len(cells[0]) if len(cells) else 1)
        if (row := first(cells.list.len() != width)) is not None:
            raise origin.error(row, f"{shown(lines[row])} is not {counted(width, 'number')}.")
        columns = []
        for i in range(width):
            values = cells.list.get(i).str.strip_chars().cast(pl.Float64, strict=False)
            bad = (values % 1 != 0) | (values.abs() > 2**53) if whole else values.is_infinite()
            if (row := first(bad.fill_null(True))) is not None:
                kind = "whole numbers" if whole else "numbers"
                raise origin.error(row, f"{shown(lines[row])} must hold only {kind}.")
            columns.append(values.to_numpy())
        return np.stack(columns, axis=1).astype(np.int64 if whole else np.float64), origin

    def categories(self, kind: str, rows: int) -> pl.DataFrame:
        if not self.has(f"{kind}_labels"):
            return pl.DataFrame()
        labels, _ = self.numbers(f"{kind}_labels", whole=True, rows=rows)
        frame = arrays.named_columns(labels, f"{kind}_label")
        return frame.cast(pl.String).cast(pl.Categorical)


def accepts(options: Options, schema: Schema | None) -> bool:
    if not isinstance(options.path, str | os.PathLike):
        return False
    path = Path(options.path).expanduser()
    packed = path.suffix.lower() == ".zip" and not is_sdf(preview(path))
    return (packed or os.path.isdir(path)) and not is_table(path)  # noqa: PTH112


def read(options: Options, schema: Schema | None) -> Dataset:
    path = arrays.archive_path(options, schema)
    options.refuse(["--split"], f"{path}: a TU set stores no splits")
    try:
        if path.is_dir():
            found = [*path.glob("*.txt"), *path.glob("*/*.txt")]
            members = sorted(file.relative_to(path).as_posix() for file in found)
            return _read(_Files(path, members, lambda m: read_bytes(path / m)), options)
        with zipfile.ZipFile(path) as archive:
            parts = {m.filename: m for m in archive.infolist() if m.filename.endswith(".txt")}
            check_members(list(parts.values()), path.stat().st_size, str(path))
            files = _Files(path, list(parts), lambda m: read_member(archive, parts[m]))
            return _read(files, options)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{path} cannot be unpacked: {error}. Copy or zip it again.") from None


def _read(files: _Files, options: Options) -> Dataset:
    indicator, origin = files.numbers("graph_indicator", whole=True, width=1)
    batch, num_nodes = indicator[:, 0] - 1, len(indicator)
    if num_nodes == 0:
        raise InputError(f"{origin.name} is empty.")
    targets, task = _targets(files, options.task)
    num_graphs = targets.height if targets.width else min(int(batch.max()) + 1, num_nodes)
    if len(bad := np.flatnonzero((batch < 0) | (batch >= num_graphs))):
        raise origin.error(
            bad[0], f"there is no graph {batch[bad[0]] + 1}: they are numbered 1 to {num_graphs}."
        )

    pairs, origin = files.numbers("A", whole=True, width=2)
    check_graph_size(num_nodes, len(pairs), str(files.path))
    pairs -= 1
    if len(bad := np.flatnonzero(((pairs < 0) | (pairs >= num_nodes)).any(axis=1))):
        raise origin.error(bad[0], f"the edge names a node outside 1 to {num_nodes}.")
    if len(bad := np.flatnonzero(batch[pairs[:, 0]] != batch[pairs[:, 1]])):
        raise origin.error(bad[0], "the edge joins nodes of two different graphs.")
    columns = files.categories("edge", len(pairs)).get_columns()
    if files.has("edge_attributes"):
        values, _ = files.numbers("edge_attributes", whole=False, rows=len(pairs))
        columns += arrays.named_columns(values, "edge_attribute").get_columns()

    order = np.argsort(batch, kind="stable")
    index, whole = np.argsort(order).astype(np.int32)[pairs.T], Origin(str(files.path))
    node_columns = files.categories("node", num_nodes)
    matrix = None
    if files.has("node_attributes"):
        values, origin = files.numbers("node_attributes", whole=False, rows=num_nodes)
        matrix = arrays.feature_matrix(values[order], num_nodes, origin.name)
    node_columns = node_columns[order] if node_columns.width else node_columns
    edges = EdgeTable(index, columns=pl.DataFrame(columns), origin=whole)
    if files.unread:
        names = [Path(files.stem + part).name for part in files.unread]
        other = "graph_attributes.txt" in files.unread
        advice = " With --task regression, the graph attributes are the target." if other else ""
        note(f"{files.path}: not read: {listed(names)}.{advice}")
    return Dataset.of(
        replace(options, task=task).schema(),
        NodeTable(row_numbers(num_nodes), node_columns, whole, matrix),
        # The file lists the entries of an adjacency matrix, so a repeat says nothing new.
        Edges([edges], not options.directed, "uncounted"),
        GraphTable(row_numbers(num_graphs), batch[order], origin=whole),
        targets=targets,
    )


def _targets(files: _Files, task: TargetKind | None) -> tuple[pl.DataFrame, TargetKind | None]:
    if files.has("graph_attributes") and (task == "regression" or not files.has("graph_labels")):
        values, _ = files.numbers("graph_attributes", whole=False)
        return arrays.named_columns(values, "label"), task or "regression"
    if files.has("graph_labels"):
        return arrays.named_columns(files.numbers("graph_labels", whole=False)[0], "label"), task
    return pl.DataFrame(), task
