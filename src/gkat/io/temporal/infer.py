"""The role of every column of the tables in time."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gkat.data.names import require, unused
from gkat.data.parse.text import spell
from gkat.data.schema import KeySpec, TableSpec
from gkat.io.options import Options
from gkat.io.temporal.files import File
from gkat.io.temporal.keys import Keys, NodeType, choose_id
from gkat.io.temporal.times import choose_time, clock_beside, time_of_referring
from gkat.notes import note
from gkat.words import shown


def infer_tables(
    files: Sequence[File], asked: pl.Series, targets: Sequence[str], dated: bool, options: Options
) -> tuple[list[TableSpec], int]:
    """The node types, the edge tables and any table of labels; and the type of the `asked` ids."""
    named_times = {"nodes": _listed(options.node_time), "edges": _listed(options.edge_time)}
    _require_columns(files, "--node-time", named_times["nodes"])
    _require_columns(files, "--edge-time", named_times["edges"])
    ids = {file.name: choose_id(file, options.id) for file in files if file.role == "nodes"}
    types = [
        NodeType(n, id, spell(f.frame[id])) for f, (n, id) in zip(files, ids.items(), strict=False)
    ]
    keys, specs = Keys(types, [file.name for file in files[len(types) :]], options), []
    for file in files:
        id, columns = ids.get(file.name), file.frame.columns
        free = [c for c in columns if c != id and c not in file.named(options.ignore)]
        time = choose_time(file, named_times[file.role], free, dated)
        clock = clock_beside(file.frame, time) if time and dated else None
        free = [name for name in free if name not in (time, clock)]
        own = keys.of(file, free, id)
        inputs = [name for name in free if name not in {key.column for key in own}]
        specs.append(TableSpec(file.name, file.role, columns, id, time, clock, False, own, inputs))

    table = keys.asked(asked, "the examples")
    for place, (spec, file) in enumerate(zip(specs, files, strict=True)):
        undated = spec.id and spec.keys and not spec.time and place != table
        if undated and (time := time_of_referring(file, spec.inputs, dated)):
            specs[place] = replace(spec, time=time, inputs=[c for c in spec.inputs if c != time])
    specs = [
        _without_targets(spec, file, targets, is_asked=place == table < len(types))
        for place, (spec, file) in enumerate(zip(specs, files, strict=True))
    ]
    specs[len(types) : len(types)] = keys.specs()
    if options.label_delay is not None:
        name = unused("labels", [own.name for own in specs])
        specs.append(TableSpec(name, "labels", keys=[KeySpec(asked.name, table)]))
    return specs, table


def _without_targets(
    spec: TableSpec, file: File, targets: Sequence[str], is_asked: bool
) -> TableSpec:
    """An earlier event may well have the quantity that is asked for, as a race has a position."""
    copies = [name for name in file.named(targets) if name in spec.inputs]
    is_event = not is_asked and (spec.time or spec.role == "edges")
    for name in copies:
        advice = (
            f"It is an input, known from its row's time on. If it is known only later, pass "
            f"--ignore {spec.name}.{name}."
            if is_event
            else "It is left out, as it may hold the outcome. Rename it to make it an input."
        )
        note(f"Column {shown(name)} of {file.origin.name} is named like a target. {advice}")
    return spec if is_event else replace(spec, inputs=[c for c in spec.inputs if c not in copies])


def _require_columns(files: Sequence[File], flag: str, names: Sequence[str]) -> None:
    for name in names:
        if not any(file.named([name]) for file in files):
            columns = [f"{file.name}.{column}" for file in files for column in file.frame.columns]
            require(name, columns, flag, "The data")


def require_named(files: Sequence[File], options: Options) -> None:
    """A column that an option names must be in one table at least."""
    ends = [name for name in (options.edge_source, options.edge_target) if name]
    for flag, names in (
        ("--ignore", options.ignore),
        ("--id", options.id),
        ("an edge's source or target", ends),
    ):
        _require_columns(files, flag, names)


def _listed(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]
