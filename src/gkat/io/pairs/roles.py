"""Whether a task is about pairs, and which columns of the edge tables then say what to learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gkat.data.names import find, find_any, found, without
from gkat.data.pairs import LINKS
from gkat.data.parse.numbers import parse_booleans
from gkat.data.parse.text import spell
from gkat.data.schema import Schema
from gkat.data.split_columns import find_split_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.notes import collect_notes
from gkat.words import listed, shown

_LINK_LABELS = ("link", "islink", "linked", "label", "exists", "isedge", "y")
RELATIONS = ("relation", "relationship", "predicate", "edgetype", "etype", "reltype")
_MAYBE_RELATIONS = ("relationtype", "interaction", "type", "kind", "column_2")


@dataclass(frozen=True)
class EdgeRoles:
    links: bool
    targets: list[str]
    """Of links: the column that tells them from the user's non-links, if there is one."""
    split: str | None = None
    by: str | None = None
    """The column of times or of groups."""
    relation: str | None = None
    relation_column: str | None = None

    @property
    def aside(self) -> list[str]:
        """The columns that are no inputs, and so are not parsed as such."""
        return [*self.targets, *filter(None, [self.split, self.by, self.relation_column])]


def edge_roles(
    frames: Sequence[pl.DataFrame],
    of_nodes: Sequence[str],
    options: Options,
    trained: Schema | None,
) -> EdgeRoles | None:
    """None unless the task is about pairs. `frames` are the edge tables but for their two ends."""
    if trained is not None:
        return _stored(trained)
    frames = [without(frame, found(options.ignore, frame.columns)) for frame in frames]
    columns = list(dict.fromkeys(name for frame in frames for name in frame.columns))
    named = [name for name in options.target if not find(name, of_nodes) and find(name, columns)]
    if not ((links := options.task == LINKS) or named):
        return None
    if links and (len(options.target) > 1 or len(named) < len(options.target)):
        raise InputError(
            "With --task links, --target names one column of the edge table that holds 1 for a "
            f"link and 0 for a non-link, not {listed(options.target)}. Leave one of the two out."
        )
    if strays := [name for name in options.target if name not in named]:
        raise InputError(
            f"The target {shown(named[0])} is a column of the edges, but {shown(strays[0])} is "
            "not. A model predicts for nodes or for edges."
        )
    if not options.split_by:
        options.refuse(["--edge-time"], "this data, only to a split by time")
    targets = found(named, columns) or [*filter(None, (_link_label(own) for own in frames))][:1]
    by = (options.edge_time or options.split_by.column) if options.split_by else None
    with collect_notes():
        splits = (find_split_column(without(frame, targets)) for frame in frames)
        split = options.split_column or next(filter(None, splits), None)
    if links and not (split or by) and find("split", columns):
        raise InputError(
            "Column 'split' of the edges has no row that says train. Write train, val or test in "
            "each, or pass --ignore split."
        )
    column = (
        _relation_column(frames, options.relation, [*targets, split]) if options.relation else None
    )
    return EdgeRoles(links, targets, split, by, options.relation, column)


def _stored(schema: Schema) -> EdgeRoles | None:
    if (spec := schema.target).table != "edge":
        return None
    columns = {role: name for name, role in schema.left_out.get("edge", {}).items()}
    split, by = columns.get("split"), columns.get("time") or columns.get("group")
    return EdgeRoles(spec.kind == LINKS, spec.named, split, by, None, spec.relation_column)


def _link_label(frame: pl.DataFrame) -> str | None:
    """A column such as `label` that holds 1 and 0. With -1 or a stray cell it is asked about."""
    for name in found(_LINK_LABELS, frame.columns):
        flags, bad = parse_booleans(spell(frame[name]), digits=True)
        signs = bad.any() and spell(frame[name]).filter(bad).is_in(["-1", "-1.0"]).all()
        if signs or (10 * bad.sum() <= len(bad) and (flags == 0).any()):
            return name
    return None


def _relation_column(
    frames: Sequence[pl.DataFrame], relation: str, taken: Sequence[str | None]
) -> str | None:
    frames = [without(frame, taken) for frame in frames]
    for frame in frames:
        for name in found([*RELATIONS, *_MAYBE_RELATIONS], frame.columns):
            if find(relation, spell(frame[name]).drop_nulls().unique().to_list()):
                return name
    # Its values are then offered in place of the unknown one.
    return find_any(RELATIONS, frames[0].columns) if len(frames) == 1 else None
