"""A graph that has been read, turned into rows of pairs: for edge targets, or for links."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.edges import Edges, EdgeTable
from gkat.data.names import find_any, found, only, without
from gkat.data.pairs import LINK, LINKS, PairTable
from gkat.data.schema import Schema, TargetSpec
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.pairs.labels import dated, labels_and_split, linked_rows, with_twins_together
from gkat.io.pairs.relations import choose_relation, commonest_relations, mirrors_of
from gkat.io.pairs.roles import RELATIONS, EdgeRoles, edge_roles
from gkat.io.pairs.sides import by_type, find_sides
from gkat.notes import note
from gkat.words import listed, shown

_UNLABELLED: dict[str, Any] = {
    "targets": pl.DataFrame(),
    "split": None,
    "groups": None,
    "timeline": None,
}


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
    return _paired(plain, roles, options, trained.target if trained else None)


def _paired(
    plain: Dataset, roles: EdgeRoles, options: Options, trained: TargetSpec | None
) -> Dataset:
    own, others, relations = choose_relation(plain.edges.tables, roles, trained)
    rows = Edges(own, by_relation=len({table.relation for table in own}) > 1).stacked()
    linked, names = linked_rows(rows, roles, required=not trained), _end_names(own, plain.schema)
    fields: dict[str, Any] = {}
    left_out = dict(plain.schema.left_out.get("edge", {}))
    if not trained:
        ends = [
            plain.keys.gather(side).alias(name)
            for side, name in zip(rows.index, names, strict=True)
            if options.split_by
        ]
        fields, used = labels_and_split(rows, own, ends, roles, options.split_by)
        left_out |= used
    else:
        fields["targets"] = only(rows.columns, found(roles.targets, rows.columns.columns))
    mirrors = trained.mirrors if trained else []
    if roles.links and not trained:
        fields["targets"] = pl.DataFrame({LINK: linked})
        mirrors = mirrors_of(rows.index[:, linked], others, plain.num_nodes)
    others = [table for table in others if table.relation not in mirrors]
    if timeline := fields.get("timeline"):
        rows = replace(rows, time=timeline.times)
        others = [dated(table, timeline.name, timeline.dated) for table in others]
    rows, twins = _inputs(rows, roles, plain.schema, quiet=bool(trained)), None
    if not (roles.links or trained):
        twins = with_twins_together(rows, fields, plain)

    colour = not plain.directed and options.bipartite is not False
    sides = (
        find_sides(plain, rows.index, trained, colour)
        if roles.links
        else by_type(plain, rows.index)
    )
    if sides.either_way:
        rows = replace(
            rows, index=np.where(sides.nodes[0, rows.index[0]], rows.index, rows.index[::-1])
        )
    spec = TargetSpec(
        level=LINK if roles.links else "edge",
        table="edge",
        columns=[LINK] if roles.links else roles.targets,
        kind=LINKS if roles.links else options.task or plain.schema.target.kind,
        named=roles.targets,
        relations=relations,
        relation_column=roles.relation_column,
        context=commonest_relations(others),
        mirrors=mirrors,
        two_sets=sides.two_sets,
        either_way=sides.either_way,
        twins=twins is not None,
    )
    names, others = ("source", "target") if roles.links else names, list(map(_bare, others))
    whole = [_bare(rows if linked.all() else rows.take(np.flatnonzero(linked))), *others]
    return replace(
        plain,
        schema=replace(
            plain.schema, target=spec, left_out=plain.schema.left_out | {"edge": left_out}
        ),
        edges=Edges(whole, both_ways=not plain.directed, repeats="uncounted"),
        pairs=PairTable(rows, plain.keys, names, others, linked, sides.nodes),
        plain=plain,
        **_UNLABELLED | (twins or fields),
    )


def _inputs(rows: EdgeTable, roles: EdgeRoles, schema: Schema, quiet: bool) -> EdgeTable:
    """With the columns that say something of the row itself. A non-link has none."""
    frame = without(rows.columns, found(roles.aside, rows.columns.columns))
    if roles.links:
        if frame.width and not quiet:
            note(f"A pair that is no link has no {listed(frame.columns)}, so that is no input.")
            if kinds := find_any(RELATIONS, frame.columns):
                note(f"All values of {shown(kinds)} count as one relation. --relation picks one.")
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
