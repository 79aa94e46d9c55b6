"""Doubts about data that can be trained on: `inspect`, `train` and the report show the same."""

from collections.abc import Iterator, Sequence

import numpy as np

from gkat.data.dataset import TEST, UNUSED, VAL, Dataset
from gkat.data.memmap import chunks
from gkat.data.pairs import LINKS
from gkat.data.preprocessing.targets import Target
from gkat.notes import collect_notes
from gkat.words import listed, shown

_HELD_OUT = {VAL: "validation", TEST: "test"}
_AT_STAKE = {
    VAL: "the scores, and the choice of the model, are unreliable",
    TEST: "the scores are unreliable",
}
_NAMED = 3


def find_warnings(
    data: Dataset, targets: Sequence[Target] = (), split: np.ndarray | None = None
) -> list[str]:
    """`targets` and `split` are those of `Encoder.fit`. It takes one pass over the edges."""
    if split is None:
        return list(_about_edges(data, None))
    if data.schema.target.kind == LINKS:
        return [*_about_parts(data, split), *_about_edges(data, None)]
    return [
        *_about_parts(data, split),
        *_about_classes(data, targets, split),
        *_about_edges(data, split != UNUSED if data.rows is data.nodes else None),
    ]


def _about_parts(data: Dataset, split: np.ndarray) -> Iterator[str]:
    if not (split == TEST).any():
        yield "No test row has a label, so the model gets no independent score."
    for part, name in _HELD_OUT.items() if data.groups is not None else ():
        assert data.groups is not None
        groups = data.groups.filter(split == part)
        # A row without a group is one of its own.
        if groups.drop_nulls().n_unique() + groups.null_count() == 1:
            yield (
                f"The whole {name} set has the same {groups.name}, so {_AT_STAKE[part]}. "
                "Add rows of other groups, or split another way."
            )


def _about_classes(data: Dataset, targets: Sequence[Target], split: np.ndarray) -> Iterator[str]:
    parts = {part: rows for part in _HELD_OUT if len(rows := np.flatnonzero(split == part))}
    scarce: dict[int, list[str]] = {part: [] for part in parts}
    for target in targets:
        for part, rows in parts.items() if target.classes else ():
            with collect_notes():
                y = target.encode(data.targets[target.name].gather(rows), data.row_origin)
            if found := _scarce_classes(target, y[~np.isnan(y)].astype(np.int64)):
                scarce[part].append(found)
    for part, each in scarce.items():
        if each:
            more = f"; and so on for {len(each) - _NAMED:,} more" if len(each) > _NAMED else ""
            yield (
                f"The {_HELD_OUT[part]} set has {'; '.join(each[:_NAMED])}{more}. With so few "
                f"rows of a class, {_AT_STAKE[part]}. Label more rows, or merge rare classes."
            )


def _scarce_classes(target: Target, y: np.ndarray) -> str | None:
    classes = target.classes or []
    sizes, phrases = np.bincount(y, minlength=len(classes)), []
    for size, words in enumerate(("no row", "only one row")):
        if names := [classes[i] for i in np.flatnonzero(sizes == size)]:
            noun = "class" if len(names) == 1 else "each of the classes"
            phrases.append(f"{words} of {noun} {listed(names, _NAMED)}")
    return f"{' and '.join(phrases)} in {shown(target.name)}" if phrases else None


def _about_edges(data: Dataset, labelled: np.ndarray | None) -> Iterator[str]:
    if data.examples:
        return
    linked, labels_meet = np.zeros(data.num_nodes, bool), False
    for part in chunks(data.edge_index.T):
        source, target = data.edge_index[:, part]
        apart = source != target
        linked[source[apart]] = linked[target[apart]] = True
        labels_meet = (
            labels_meet or labelled is None or (labelled[source] & labelled[target] & apart).any()
        )
        if labels_meet and linked.all():
            return
    if not linked.any():
        yield "No edge joins two nodes, so the graph adds nothing to their features."
        return
    if 2 * (isolated := int((~linked).sum())) > data.num_nodes:
        yield (
            f"{isolated:,} of {data.num_nodes:,} nodes have no neighbour. "
            "Check that the edges are complete, and name the nodes by the same ids."
        )
    if not labels_meet:
        yield (
            "No two labelled nodes are linked, so the homophily of the labels cannot be measured, "
            "and a label reaches another only through unlabelled nodes."
        )
