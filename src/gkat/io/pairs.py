"""A graph that has been read, turned into rows of pairs: for edge targets, or for links."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import Edges, EdgeTable
from gkat.data.names import find, found, only, require, without
from gkat.data.origin import first
from gkat.data.pairs import LINK, LINKS, PairTable, pair_keys
from gkat.data.parse.numbers import parse_booleans
from gkat.data.parse.text import spell
from gkat.data.schema import Schema, TargetSpec
from gkat.data.split_columns import part_of_name, split_from_column
from gkat.data.splits import SplitBy, read_times
from gkat.errors import InputError
from gkat.io.edge_relations import choose_relation, commonest_relations
from gkat.io.edge_roles import EdgeRoles, edge_roles
from gkat.io.options import Options
from gkat.notes import note
from gkat.words import listed, shown

_OF_FILE = "part of the edge table"


def with_pairs(data: Dataset, options: Options, trained: Schema | None) -> Dataset:
    """As it is, unless the options or the model's schema ask about pairs."""
    plain = data.plain or data
    tables, nodes = plain.edges.tables, [*plain.nodes.columns.columns, *plain.targets.columns]
    roles = edge_roles([table.columns for table in tables], nodes, options, trained)
    if roles is None or (plain.graphs and not roles.links and trained is None):
        options.refuse(["--relation"], "this task, only to --task links and to targets of edges")
        return plain
    if plain.graphs:
        raise InputError(
            "Links and edge targets are predicted within one graph, and "
            f"{plain.row_origin.name} has a row for each of many."
        )
    if plain.schema.knn:
        raise InputError("The edges of --knn follow from coordinates, so none is left to predict.")
    tables = [_with_roles(table, roles, trained is None) for table in tables]
    own, others, relation = choose_relation(tables, roles, trained.target if trained else None)
    rows = Edges(own, by_relation=len({table.relation for table in own}) > 1).stacked()
    linked = _linked(rows, roles, required=trained is None)
    fields, left_out = ({}, {}) if trained else _labels(rows, own, plain, roles, options.split_by)
    if timeline := fields.get("timeline"):
        rows = replace(rows, time=timeline.times)
        others = [_dated(table, timeline.name, timeline.dated) for table in others]
    sides, two_sets = _sides(plain, rows.index, trained)
    spec = TargetSpec(
        level=LINK if roles.links else "edge",
        table="edge",
        columns=[LINK] if roles.links else roles.targets,
        kind=LINKS if roles.links else options.task or plain.schema.target.kind,
        named=roles.targets,
        relations=relation,
        relation_column=roles.relation_column,
        context=commonest_relations(others),
        two_sets=two_sets,
    )
    if roles.links and not trained:
        fields["targets"] = pl.DataFrame({LINK: linked})
    pairs = PairTable(
        _inputs(rows, roles, plain.schema, quiet=trained is not None),
        plain.keys,
        ("source", "target") if roles.links else _end_names(own, plain.schema),
        [_bare(table) for table in others],
        linked,
        sides,
    )
    whole = [_bare(rows if linked.all() else rows.take(np.flatnonzero(linked))), *pairs.others]
    left_out = {**plain.schema.left_out.get("edge", {}), **left_out}
    schema = replace(plain.schema, target=spec, left_out=plain.schema.left_out | {"edge": left_out})
    edges = Edges(whole, both_ways=not plain.directed, repeats="uncounted")
    unlabelled: dict[str, Any] = {
        "targets": pl.DataFrame(),
        "split": None,
        "groups": None,
        "timeline": None,
    }
    return replace(
        plain, schema=schema, edges=edges, pairs=pairs, plain=plain, **unlabelled | fields
    )


def _with_roles(table: EdgeTable, roles: EdgeRoles, training: bool) -> EdgeTable:
    """With the part that its name gives it, if any, as a column."""
    if not training or (part := part_of_name(table.name)) is None or roles.split or roles.by:
        return table
    column = pl.repeat(part, len(table), eager=True).alias(_OF_FILE)
    return replace(table, columns=pl.DataFrame([*table.columns, column]))


def _linked(rows: EdgeTable, roles: EdgeRoles, required: bool) -> np.ndarray:
    if not (roles.links and roles.targets):
        return np.ones(len(rows), bool)
    name = roles.targets[0]
    if not required and not find(name, rows.columns.columns):
        return np.ones(len(rows), bool)
    column = rows.columns[require(name, rows.columns.columns, "--target", rows.origin.name)]
    flags, bad = parse_booleans(spell(column), digits=True)
    if (row := first(bad)) is not None:
        raise rows.origin.error(
            row,
            f"column {shown(name)} holds {shown(column[row])}, but with --task links it says "
            "whether the pair is a link: 1 or 0. To predict the column itself, leave out --task.",
        )
    return flags.fill_null(1).to_numpy() > 0


def _labels(
    rows: EdgeTable, own: Sequence[EdgeTable], plain: Dataset, roles: EdgeRoles, by: SplitBy | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The `Dataset`'s targets and what gives its split, and the roles of the columns so used."""
    frame, origin, left_out = rows.columns, rows.origin, dict[str, str]()
    names = [require(name, frame.columns, "--target", origin.name) for name in roles.targets]
    fields: dict[str, Any] = {"targets": only(frame, names)}
    if roles.links and names:
        left_out[names[0]] = "link"
        note(f"A row whose {shown(names[0])} is 0 or false is a non-link, and no edge.")
    if by:
        name = require(roles.by or by.column, frame.columns, "--split-by", origin.name)
        fields |= by.fields(frame[name], origin)
        left_out[name] = "time" if "timeline" in fields else "group"
    elif roles.split:
        name = require(roles.split, frame.columns, "--split-column", origin.name)
        fields["split"], left_out[name] = split_from_column(frame[name], origin), "split"
        note(f"Column {shown(name)} gives the split. Pass --ignore {name} to draw a new one.")
    elif (
        _OF_FILE in frame.columns
        and frame[_OF_FILE].drop_nulls().ne("train").any()
        and len(own) > 1
    ):
        fields["split"] = split_from_column(frame[_OF_FILE].fill_null("train"), origin)
        note(f"The names of {listed([table.name for table in own])} give the split.")
    elif not (roles.links or plain.directed) and Edges([_bare(rows)], True).merged.mirrored:
        keys = pair_keys(rows.index, plain.num_nodes, ordered=False)
        fields["groups"] = pl.Series("pair of nodes", keys)  # A row would give its mirror away.
    return fields, left_out


def _dated(table: EdgeTable, name: str, dated: bool) -> EdgeTable:
    if (column := find(name, table.columns.columns)) is None:
        note(
            f"The relation {shown(table.relation)} has no column {shown(name)}, so all its edges "
            "are taken to be known from the start. One that came later can flatter the scores."
        )
        return table
    times = read_times(table.columns[column], table.origin)
    if times.dated != dated:
        raise InputError(f"Write column {shown(name)} as dates in every edge table, or in none.")
    return replace(table, time=np.nan_to_num(times.times, nan=np.inf))


def _sides(plain: Dataset, index: np.ndarray, trained: Schema | None) -> tuple[np.ndarray, bool]:
    """The nodes that may be a source and a target, and whether none may be both."""
    sides = np.zeros((2, plain.num_nodes), bool)
    sides[0, index[0]] = sides[1, index[1]] = True
    apart = not sides.all(axis=0).any()
    kinds = np.zeros(plain.num_nodes, np.int64)
    if plain.nodes.types is not None:
        kinds = plain.nodes.types.fill_null("").rank("dense").to_numpy()
    typed = np.stack([np.isin(kinds, kinds[side]) for side in sides])
    if trained and trained.target.two_sets and not apart:
        node = plain.keys[int(sides.all(axis=0).argmax())]
        raise InputError(
            f"The model's sources and targets are two sets of nodes, but here {shown(node)} is in "
            "both. Keep each set to its own column."
        )
    if apart and (trained is None or trained.target.two_sets):
        return sides if typed.all(axis=0).any() else typed, True
    return typed if plain.directed else np.stack([typed.any(axis=0)] * 2), False


def _inputs(rows: EdgeTable, roles: EdgeRoles, schema: Schema, quiet: bool) -> EdgeTable:
    """With the columns that say something of the row itself. A non-link has none."""
    frame = without(rows.columns, [*found(roles.aside, rows.columns.columns), _OF_FILE])
    if roles.links:
        if frame.width and not quiet:
            note(f"A pair that is no link has no {listed(frame.columns)}, so that is no input.")
        return replace(rows, columns=pl.DataFrame())
    if rows.weight is not None:
        name = next((spec.weight for spec in schema.edges.values() if spec.weight), "weight")
        frame = pl.DataFrame([*without(frame, [name]), pl.Series(name, rows.weight)])
    return replace(rows, columns=frame)


def _end_names(own: Sequence[EdgeTable], schema: Schema) -> tuple[str, str]:
    specs = [schema.edges.get(table.relation) or schema.relation for table in own]
    names = {(spec.source, spec.target) if spec else (None, None) for spec in specs}
    source, target = names.pop() if len(names) == 1 else (None, None)
    return source or "source", target or "target"


def _bare(table: EdgeTable) -> EdgeTable:
    return replace(table, columns=pl.DataFrame())
