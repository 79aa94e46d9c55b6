"""Which relation's rows are predicted, and which others a model tells apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gkat.data.edges import EdgeTable
from gkat.data.names import find, found, words
from gkat.data.pairs import pair_keys
from gkat.data.parse.text import spell
from gkat.data.schema import TargetSpec
from gkat.data.split_columns import part_of_name
from gkat.errors import InputError
from gkat.io.pairs.roles import EdgeRoles
from gkat.notes import note
from gkat.words import known_name, listed, shown

_MOST_CONTEXT, _MIRRORED = 3, 0.95
_NEGATIVE = {"neg", "negs", "negatives"}


def choose_relation(
    tables: Sequence[EdgeTable], roles: EdgeRoles, trained: TargetSpec | None
) -> tuple[list[EdgeTable], list[EdgeTable], list[str]]:
    """The tables whose rows are predicted, the others, and the names of the former's relations."""
    if roles.links:
        tables = _with_negatives(tables, roles)
    if roles.relation_column:
        tables = [part for table in tables for part in _by_value(table, roles.relation_column)]
    names = list(dict.fromkeys(table.relation for table in tables))
    if trained:
        wanted = trained.relations or names
        if not set(wanted) & set(names):
            raise InputError(
                f"The model predicts the relation {listed(wanted)}, and this data has only "
                f"{listed(names)}."
            )
    elif roles.relation is not None:
        wanted = [roles.relation if roles.relation in names else _relation(roles.relation, names)]
    elif roles.links and len(names) > 1:
        raise InputError(
            f"The graph has the relations {listed(names)}. Say whose links to predict with "
            "--relation."
        )
    else:
        wanted = [
            t.relation for t in tables if roles.links or found(roles.targets, t.columns.columns)
        ]
    own = [table for table in tables if table.relation in wanted]
    others = [table for table in tables if table.relation not in wanted]
    several = len(names) > 1 or roles.relation_column
    return own, others, list(dict.fromkeys(wanted)) if several else []


def mirrors_of(links: np.ndarray, others: Sequence[EdgeTable], size: int) -> list[str]:
    """The relations that have nearly the same pairs, as `rev_buys` has those of `buys`."""
    own, mirrors = np.unique(pair_keys(links, size, False)) if others else links[0], []
    for name in dict.fromkeys(table.relation for table in others):
        pairs = np.hstack([table.index for table in others if table.relation == name])
        theirs = np.unique(pair_keys(pairs, size, False))
        if len(theirs) >= _MIRRORED * len(own) > 0 and np.isin(
            theirs, own
        ).sum() >= _MIRRORED * max(len(own), len(theirs)):
            mirrors.append(name)
    if mirrors:
        note(f"The relation {listed(mirrors)} repeats the links, so it is left out.")
    return mirrors


def _with_negatives(tables: Sequence[EdgeTable], roles: EdgeRoles) -> Sequence[EdgeTable]:
    """A table such as `test_neg` lists non-links of the others' relation, which weigh nothing."""
    negative = [
        t
        for t in tables
        if _NEGATIVE & set(words(t.name)) and (part_of_name(t.name) or not roles.relation)
    ]
    names = {table.relation for table in tables if table not in negative}
    if not (negative and names):
        return tables
    if len(names) > 1 and roles.relation not in names:
        raise InputError(
            f"{negative[0].origin.name} lists non-links, and the graph has the relations "
            f"{listed(sorted(names))}. Say whose they are with --relation."
        )
    name = roles.relation if len(names) > 1 and roles.relation else names.pop()
    return [
        replace(t, relation=name, weight=np.zeros(len(t))) if t in negative else t for t in tables
    ]


def _relation(name: str, names: Sequence[str]) -> str:
    try:
        return known_name("relation", name, names[:1000])
    except InputError:
        raise InputError(
            f"There is no relation {shown(name)}: the graph has {listed(names)}. A relation is "
            "the name of an edge table, or a value in its column 'relation'."
        ) from None


def _by_value(table: EdgeTable, name: str) -> list[EdgeTable]:
    if (column := find(name, table.columns.columns)) is None:
        return [table]
    values = spell(table.columns[column]).fill_null(table.relation).alias("value").to_frame()
    groups = values.with_row_index().group_by("value", maintain_order=True).agg("index")
    return [replace(table.take(np.array(rows)), relation=value) for value, rows in groups.rows()]


def commonest_relations(tables: Sequence[EdgeTable]) -> list[str]:
    sizes = Counter[str]()
    for table in tables:
        sizes[table.relation] += len(table)
    return sorted(sizes, key=lambda name: (-sizes[name], name))[:_MOST_CONTEXT]
