"""Links in time: each row of an edge table is an event, and is predicted from the earlier ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import TEST, TRAIN, VAL, Dataset, NodeTable, Timeline
from gkat.data.edges import Edges, EdgeTable
from gkat.data.ids import by_id
from gkat.data.names import find, find_any, found, require, unused, without
from gkat.data.origin import Origin
from gkat.data.pairs import LINK, LINKS, pair_keys, pair_names
from gkat.data.parse.text import spell
from gkat.data.schema import KeySpec, Schema, TableSpec, TargetSpec, TemporalSpec
from gkat.data.splits import by_time
from gkat.data.temporal.tables import ALWAYS, INTERACTION, LINKED, DatedTable, Examples, qualified
from gkat.errors import InputError
from gkat.io.arrays import named_columns
from gkat.io.options import Options
from gkat.io.pairs.asked import read_dated_pairs
from gkat.io.pairs.relations import choose_relation
from gkat.io.pairs.roles import EdgeRoles, edge_roles
from gkat.io.temporal.clock import Clock
from gkat.io.temporal.examples import own_split
from gkat.io.temporal.files import File
from gkat.io.temporal.linking import without_undated
from gkat.io.temporal.times import USUAL, as_input, choose_time, clock_beside
from gkat.notes import collect_notes, note
from gkat.words import counted, shown

_REPEATED = 0.2  # of the rows
_SHARES = {TRAIN: 0.7, VAL: 0.15, TEST: 0.15}
_MOST_LINKS = {TRAIN: 300_000, VAL: 100_000, TEST: 100_000}
_WIDEST_MATRIX = 512


def is_about_events(data: Dataset, options: Options) -> bool:
    """Of links that were just read for training."""
    links = data.pairs is not None and data.schema.target.kind == LINKS
    if options.repeats and not (links and data.timeline):
        raise InputError("--repeats needs --task links, and the links' times in --split-by.")
    if options.repeats is not None or not (links and data.timeline):
        return bool(options.repeats)
    assert data.pairs is not None
    keys = pair_keys(data.pairs.edges.index, data.num_nodes, ordered=True)
    return bool(data.pairs.linked.all()) and len(np.unique(keys)) <= (1 - _REPEATED) * len(keys)


def as_events(
    links: Dataset, trained: TemporalSpec | None, options: Options | None = None
) -> Dataset:
    """With the links to learn from or, given a model, those since its validation; and a non-link
    beside each. `options` are those of training."""
    assert links.plain is not None and links.pairs is not None
    source = trained.links if trained and trained.links else links.schema
    roles = edge_roles([], [], Options(), source)
    assert roles is not None and roles.by is not None
    with collect_notes():
        own, others, _ = choose_relation(links.plain.edges.tables, roles, source.target)
    rows = Edges(own).stacked().take(np.flatnonzero(links.pairs.linked))
    if not (time := find(roles.by, rows.columns.columns)):
        raise InputError(f"The model needs the times in column {shown(roles.by)} of the edges.")
    split = _split_column(rows, options) if options else None
    clock, aside = Clock(trained.dated if trained else None), [*roles.aside, split or "split"]
    specs = {own.name: own for own in trained.tables} if trained else {}
    clock.of_examples(rows.columns[time], rows.origin, _hours(rows.columns, time))
    tables = [_nodes(links.plain, clock), _events(rows, LINKS, roles, aside, clock, specs)]
    names = (o.relation for o in others if o.relation not in source.target.mirrors)
    for name in [own.name for own in trained.tables[2:]] if trained else dict.fromkeys(names):
        files = [table for table in others if table.relation == name]
        stacked = Edges(files).stacked() if files else EdgeTable(np.zeros((2, 0), np.int32))
        tables.append(_events(stacked, name, roles, aside, clock, specs))
    if trained:
        tables = [replace(t, spec=spec) for t, spec in zip(tables, trained.tables, strict=True)]

    events = tables[LINKED]
    timeline = Timeline(roles.by, events.time, bool(clock.dated))
    usable = np.isfinite(events.time) & (rows.index[0] != rows.index[1])
    if trained:
        parts = np.where(usable & (events.time > trained.learnt_until), TEST, -1)
    elif split:
        parts = np.where(usable, own_split(rows.columns[split], timeline, rows.origin), -1)
    else:
        parts = by_time(timeline, usable, rows.origin, _SHARES)
    until = float(events.time[(parts == TRAIN) | (parts == VAL)].max(initial=ALWAYS))
    spec = trained or TemporalSpec(
        [own.spec for own in tables], 0, roles.by, timeline.dated, [], None, source, until
    )
    if not trained:
        note(
            "Each link is an event, and the next one of a source is predicted from earlier ones, "
            "whether the pair has met before or not. For new pairs alone, pass --no-repeats."
        )
    cells = rows.columns[time]
    data = _with_non_links(links, tables, spec, parts, cells, rows.origin, training=not trained)
    return replace(data, reader_notes=links.plain.reader_notes, paths=links.paths)


def read_asked(given: Any, data: Dataset) -> tuple[np.ndarray, np.ndarray, pl.Series | None]:
    """A user's pairs, their times or NaN, and the column of those if there is one."""
    spec = data.schema.temporal
    assert spec is not None and spec.links is not None and data.plain is not None
    ends, frame, origin = read_dated_pairs(given, data.plain, spec.links)
    if name := find_any([spec.time, *USUAL], frame.columns):
        return (
            ends,
            Clock(spec.dated).of_examples(frame[name], origin, _hours(frame, name)),
            frame[name],
        )
    return ends, np.full(ends.shape[1], np.nan), None


def asking(
    data: Dataset, ends: np.ndarray, times: np.ndarray, cells: pl.Series | None, origin: Origin
) -> Dataset:
    """The same tables, with other pairs as the rows. `cells` are the times as they were given."""
    assert data.examples is not None and data.timeline is not None and data.plain is not None
    keys, examples = data.examples.tables[0].ids, data.examples
    assert keys is not None
    names = [data.plain.nodes.ids.gather(side) for side in ends]
    names = list(map(pl.Series.alias, names, ("source", "target")))
    names += [] if cells is None else [cells.alias("time")]
    return replace(
        data,
        nodes=NodeTable(pair_names(keys, ends), origin=origin),
        targets=pl.DataFrame(),
        split=None,
        timeline=replace(data.timeline, times=times),
        examples=replace(examples, ends=ends, names=names),
    )


def _with_non_links(
    links: Dataset,
    tables: Sequence[DatedTable],
    spec: TemporalSpec,
    parts: np.ndarray,
    cells: pl.Series,
    origin: Origin,
    training: bool,
) -> Dataset:
    """A non-link has a link's source and time, and any other target of that part or an earlier
    one. No seed of the user's moves them, so that two models are scored on the same."""
    events, rng, rank = tables[LINKED], np.random.default_rng(0), np.argsort(by_id(links.node_keys))
    (sources, targets), chosen, others = events.keys, list[Any](), list[Any]()
    order = np.lexsort((rank[targets], rank[sources], events.time))
    for part, most in _MOST_LINKS.items():
        rows = order[parts[order] == part]
        if len(rows) > most:
            note(f"A sample of {most:,} stands for the {counted(len(rows), 'link')} of one part.")
            rows = rows[np.sort(rng.choice(len(rows), most, replace=False))]
        pool = np.unique(rank[targets[events.time <= events.time[rows].max(initial=ALWAYS)]])
        if len(rows) and len(pool) < 2:
            raise InputError(f"All the links of {origin.name} have one target, so none is asked.")
        shift = rng.integers(1, max(len(pool), 2), len(rows))
        drawn = pool[(pool.searchsorted(rank[targets[rows]]) + shift) % max(len(pool), 1)]
        chosen, others = [*chosen, rows], [*others, np.argsort(rank)[drawn]]
    rows = (once := np.concatenate(chosen)).repeat(2)
    ends = np.stack([sources[rows], np.stack([targets[once], np.concatenate(others)], 1).ravel()])
    target = TargetSpec(INTERACTION, "node", [LINK], "classification")
    base = Dataset(
        Schema(target=target, id_name="pair", text_model=links.schema.text_model, temporal=spec),
        links.nodes,
        Edges.distinct(np.zeros((2, 0), np.int64)),
        timeline=Timeline(spec.time, events.time, spec.dated),
        examples=Examples(tables, 0, ends, ()),
        plain=links,
    )
    data = asking(base, ends, events.time[rows], cells.gather(rows), origin.take(rows))
    linked = pl.DataFrame({LINK: np.resize([1, 0], len(rows))})
    return replace(data, targets=linked, split=parts[rows] if training else None)


def _hours(frame: pl.DataFrame, time: str) -> pl.Series | None:
    name = clock_beside(frame, time)
    return frame[name] if name else None


def _split_column(rows: EdgeTable, options: Options) -> str | None:
    columns = rows.columns.columns
    if options.split_column:
        return require(options.split_column, columns, "--split-column", rows.origin.name)
    return find("split", columns) if options.edge_time else None


def _nodes(plain: Dataset, clock: Clock) -> DatedTable:
    nodes = plain.nodes
    columns = [as_input(own, bool(clock.dated), nodes.origin) for own in nodes.columns]
    if nodes.matrix is not None and nodes.matrix.shape[1] <= _WIDEST_MATRIX:
        dense = nodes.matrix if isinstance(nodes.matrix, np.ndarray) else nodes.matrix.toarray()
        columns += named_columns(dense, unused("feature", nodes.columns.columns)).get_columns()
    elif nodes.matrix is not None:
        note(f"Links in time take at most {_WIDEST_MATRIX} features, so the matrix is left out.")
    spec = TableSpec("nodes", "nodes", id=plain.ids.name, inputs=[own.name for own in columns])
    time, ids = np.full(plain.num_nodes, ALWAYS), spell(plain.keys)
    return DatedTable(spec, time, (), ids, qualified("nodes", columns), Origin(nodes.origin.name))


def _events(
    rows: EdgeTable,
    name: str,
    roles: EdgeRoles,
    aside: Sequence[str],
    clock: Clock,
    trained: Mapping[str, TableSpec],
) -> DatedTable:
    frame, time, hours = rows.columns, np.full(len(rows), ALWAYS), None
    whole = trained[name].whole_days if trained else None
    file = File(frame, rows.origin, name=name, role="edges")
    if column := choose_time(file, [roles.by or ""], frame.columns, bool(clock.dated)):
        hours = _hours(frame, column)
        time, whole = clock.of_events(frame[column], rows.origin, hours, whole)
        time = without_undated(time, rows.origin, column, True)
    elif len(rows):
        note(f"The relation {shown(name)} has no times, so it is taken to have always been there.")
    times = [column, None if hours is None else hours.name]
    free = without(frame, found([*aside, *filter(None, times)], frame.columns))
    inputs = [as_input(own, bool(clock.dated), rows.origin) for own in free]
    inputs += (
        [] if rows.weight is None else [pl.Series(unused("weight", frame.columns), rows.weight)]
    )
    keys, names = [KeySpec("source", 0), KeySpec("target", 0)], [own.name for own in inputs]
    spec = TableSpec(name, "edges", [], None, column, times[1], bool(whole), keys, names)
    ends = list(rows.index.astype(np.int32))
    return DatedTable(spec, time, ends, None, qualified(name, inputs), rows.origin)
