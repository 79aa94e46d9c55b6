"""The tables as they were read, with the parts of each put together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from gkat.data.names import IDS, find, fold, found, stack
from gkat.data.origin import stacked_origin
from gkat.data.parse.dates import looks_like_dates
from gkat.data.schema import NodeSpec, TableSpec
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.from_tables import named_sources
from gkat.io.relational.node_table import with_plain_numbers
from gkat.io.relational.table_types import closest, relations_of
from gkat.io.source import Source
from gkat.io.tables.comments import settle_doubtful
from gkat.io.tables.rows import Table
from gkat.io.tables.table import read_table
from gkat.words import listed, shown

Role = Literal["nodes", "edges"]


@dataclass(frozen=True, eq=False, kw_only=True)
class File(Table):
    name: str
    role: Role

    def named(self, names: Sequence[str]) -> list[str]:
        """The columns that options name, alone or as `table.column`."""
        parts = (name.partition(".") for name in names)
        own = [column for table, _, column in parts if column and find(table, [self.name])]
        return found([*own, *names], self.frame.columns)


def read_with_header(source: Source) -> Table:
    """Only names can say which column is a time, and which table an id belongs to."""

    def is_header(row: Sequence[str]) -> bool:
        return bool(found([*IDS, "time", "date", "timestamp"], list(filter(None, row))))

    table = settle_doubtful(read_table(source, is_header), None)
    if not table.has_header:
        cells = pl.Series(table.frame.row(0), dtype=pl.String).drop_nulls()
        dated = any(looks_like_dates(cells[i : i + 1]) for i in range(len(cells)))
        if dated or cells.str.contains(r"^[-+]?[\d.,]+$").any():
            raise table.origin.error(
                0, "with --examples, each table needs a header that names its columns. Add one."
            )
        table = table.with_header()
    return table


def read_files(options: Options, stored: Sequence[TableSpec] | None) -> list[File]:
    """The node tables and then the edge tables. Given a model's, each of those in its order."""
    given: dict[Role, Any] = {"nodes": options.nodes, "edges": options.graph}
    files: list[File] = []
    for role, tables in given.items():
        read = {name: read_with_header(own) for name, own in named_sources(tables, role).items()}
        specs: Any = {name: NodeSpec(table.frame.columns, "") for name, table in read.items()}
        if stored is None:
            types = relations_of(specs, isinstance(tables, Mapping), role.removesuffix("s"))[0]
            names = list(dict.fromkeys(types))
        else:
            old = {own.name: NodeSpec(own.columns, "") for own in stored if own.role == role}
            types, names = closest(specs, old)[0] if old else [], list(old)
            _require_all(names, types, read, role)
            _refuse_strangers(dict(zip(read, types, strict=True)))
        for name in names:
            parts = [own for own, kind in zip(read.values(), types, strict=True) if kind == name]
            files.append(_joined(parts, name, role))
    if len(taken := [own.name for own in files]) > len(set(taken)):
        twice = next(name for name in taken if taken.count(name) > 1)
        raise InputError(f"A node table and an edge table are both called {shown(twice)}.")
    return files


def _require_all(names: list[str], types: list[str], read: Mapping[str, Table], role: Role) -> None:
    if missing := [name for name in names if name not in types]:
        raise InputError(
            f"The model reads the table {listed(missing)} too. Pass it with --{role}, even if it "
            "has only a header."
        )
    if read and not names:
        raise InputError(f"The model was trained without --{role}. Leave out {listed(list(read))}.")


def _refuse_strangers(types: Mapping[str, str]) -> None:
    """A table may have any name at prediction, but one beside it may well hold something else."""
    named = {old for new, old in types.items() if fold(old) in fold(new)}
    for new, old in types.items():
        if old in named and fold(old) not in fold(new):
            raise InputError(
                f"The model knows no table {shown(new)}. Leave it out or, if it holds more rows of "
                f"{shown(old)}, call it {shown(f'{old}_{new}')}."
            )


def _joined(parts: Sequence[Table], name: str, role: Role) -> File:
    whole = parts[0]
    if len(parts) > 1:
        origin = stacked_origin([own.origin for own in parts], [len(own.frame) for own in parts])
        frame = stack([with_plain_numbers(own, ()) for own in parts])
        whole = replace(whole, frame=frame, origin=origin)
    return File(whole.frame, whole.origin, name=name, role=role)
