"""The format of tables in time, with `--examples`."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, NodeTable, Timeline
from gkat.data.edges import Edges
from gkat.data.limits import check_graph_size
from gkat.data.names import found, only
from gkat.data.parse.text import is_missing, spell
from gkat.data.schema import Schema, TargetSpec, TemporalSpec
from gkat.data.temporal.tables import EXAMPLE, DatedTable, Examples, dated_labels, nodes_and_events
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.relational.node_table import with_plain_numbers
from gkat.io.source import table_source
from gkat.io.tables.rows import Table
from gkat.io.temporal import examples as rules
from gkat.io.temporal.clock import Clock
from gkat.io.temporal.examples import ExampleRoles
from gkat.io.temporal.files import read_files, read_with_header
from gkat.io.temporal.infer import infer_tables, require_named
from gkat.io.temporal.linking import Linker, note_cut_off, note_undated
from gkat.notes import note
from gkat.words import counted, shown

_FLAGS = [
    *("--examples", "--label-delay", "--nodes", "--target", "--id", "--input", "--ignore"),
    *("--directed", "--bipartite", "--split-column", "--split-by", "--unknown-nodes"),
    *("--edge-source", "--edge-target", "--edge-time", "--node-time"),
]


def accepts(options: Options, schema: Schema | None) -> bool:
    return options.examples is not None or bool(schema and schema.temporal)


def read(options: Options, schema: Schema | None) -> Dataset:
    trained = check(options, schema)
    table = read_with_header(table_source(options.examples, "examples"))
    files = read_files(options, trained.tables if trained else None)
    roles = (
        ExampleRoles.stored(table, schema)
        if schema
        else ExampleRoles.inferred(table, files, options)
    )
    if table.frame.is_empty():
        raise InputError(f"{table.origin.name} has a header and no rows.")
    clock, ids = Clock(trained.dated if trained else None), spell(table.frame[roles.id])
    hours = table.frame[roles.clock] if roles.clock else None
    times = clock.of_examples(table.frame[roles.time], table.origin, hours)
    timeline = Timeline(roles.time, times, bool(clock.dated))
    rules.require_cells(ids, timeline, table.origin)

    if (spec := trained) is None:
        require_named(files, replace(options, **_not_among(table, options)))
        specs, asked = infer_tables(files, ids, roles.targets, timeline.dated, options)
        delay = options.label_delay
        delay = None if delay is None else rules.parse_delay(delay, timeline.dated)
        spec = TemporalSpec(specs, asked, roles.time, timeline.dated, roles.inputs, delay)
    linker = Linker(spec.tables, files, clock, options.unknown_nodes, trained is None)
    named = len(linker.tables[spec.asked])
    (nodes,), dropped = linker.locate(ids, table.origin, [spec.asked], "example")
    tables, dropped = linker.dated(), dropped | (nodes < 0)
    _check_tables(tables, spec.asked, nodes >= named, ids, training=trained is None)
    if dropped.all():
        raise InputError(f"No example of {table.origin.name} is about a known node.")
    table, nodes = table.filter(pl.Series(~dropped)), nodes[~dropped]
    timeline = replace(timeline, times=times[~dropped])
    rules.require_existing(tables[spec.asked], nodes, timeline, table.origin)

    spec = replace(spec, tables=[own.spec for own in tables])
    examples = Examples(tables, spec.asked, nodes[None], rules.as_typed(table, roles))
    return _dataset(table, roles, timeline, examples, spec, options, training=trained is None)


def labels_of(data: Dataset) -> pl.DataFrame:
    """Those of the examples, as inputs of later ones."""
    assert data.timeline is not None
    plain = with_plain_numbers(Table(data.targets, data.row_origin), ())
    labels = dated_labels(data.ids, data.timeline.times, [spell(own) for own in plain])
    known = np.any([~is_missing(own).to_numpy() for own in labels.get_columns()[2:]], axis=0)
    return labels.filter(known & rules.showable(data.split, data.timeline.times))


def _dataset(
    table: Table,
    roles: ExampleRoles,
    timeline: Timeline,
    examples: Examples,
    spec: TemporalSpec,
    options: Options,
    training: bool,
) -> Dataset:
    frame, ids = table.frame, examples.names[0]
    target = TargetSpec(EXAMPLE, "node", roles.targets, options.task, list(options.target))
    data = Dataset(
        replace(options.schema(temporal=spec, id_name=ids.name), target=target),
        NodeTable(ids, only(frame, roles.inputs), table.origin),
        Edges.distinct(np.zeros((2, 0), np.int64)),
        targets=only(frame, roles.targets),
        split=rules.own_split(frame[roles.split], timeline, table.origin) if roles.split else None,
        timeline=timeline,
        examples=examples,
    )
    if not (training and roles.targets):
        return data
    if spec.label_delay is None:
        note(
            "Earlier labels are no inputs, and the parts follow each other without a gap. Say with "
            "--label-delay how long a label takes to become known, to have both."
        )
        return data
    return replace(data, examples=examples.with_labels(labels_of(data), spec.label_delay))


def check(options: Options, schema: Schema | None) -> TemporalSpec | None:
    if schema is not None and schema.temporal is None:
        raise InputError("The model was trained without --examples, so it knows nothing of time.")
    if options.examples is None:
        raise InputError(
            "The model predicts for a node as of a time. Pass --examples FILE with a row of id and "
            "time for each prediction (examples= in Python)."
        )
    if options.task == "links" or options.relation:
        raise InputError("--examples asks about nodes. For links in time, leave it out.")
    if options.graph is None and options.nodes is None:
        raise InputError("--examples needs the tables that it asks about: --nodes and --edges.")
    if options.split_by and options.split_by.kind == "group":
        raise InputError("Examples are split by their time. For groups, give a column 'split'.")
    options.allow(_FLAGS, "tables with --examples")
    return schema.temporal if schema else None


def _not_among(table: Table, options: Options) -> dict[str, Any]:
    """The columns that options name, but for those of the examples."""
    named = {"id": options.id, "ignore": options.ignore}
    return {k: tuple(n for n in v if not found([n], table.frame.columns)) for k, v in named.items()}


def _check_tables(
    tables: list[DatedTable], asked: int, new: np.ndarray, ids: pl.Series, training: bool
) -> None:
    check_graph_size(*nodes_and_events(tables), "The data")
    if training:
        note_undated(tables, asked)
        note_cut_off(tables, asked)
    if tables[asked].spec.role == "ids" and new.any():
        if training and new.all():
            raise InputError(f"No edge names a node of the examples, such as {shown(ids[0])}.")
        note(
            f"No edge names the node of {counted(int(new.sum()), 'example')}, such as "
            f"{shown(ids[int(new.argmax())])}. It is taken as a new node, with no history."
        )
