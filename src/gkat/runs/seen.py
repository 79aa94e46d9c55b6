"""Which rows of some data a run has learnt from."""

import numpy as np
import polars as pl

from gkat.data import UNUSED
from gkat.data.names import find
from gkat.data.origin import Origin
from gkat.notes import collect_notes, note
from gkat.runs.run import Run
from gkat.tasks import Task
from gkat.tasks.base import PART_NAMES

_ALIKE = 0.5  # Cohen's kappa, between the labels of then and now


def parts_in_training(run: Run, task: Task) -> np.ndarray:
    """The part that each row was in. Any two graphs may have the same ids, so the labels have to
    agree too, and the graph has to be the one whose labels are stored."""
    parts, data = np.full(len(task.y), UNUSED), task.data
    if run.split is None:
        note(
            "This run has no split.csv, so the rows that it learnt from cannot be told from new "
            "ones. Any that are among these flatter the scores."
        )
        return parts
    if run.labels and not run.landmarks and run.labels.difference(data.node_keys, task.encoded):
        return parts
    ids, stored = task.row_ids(), pl.read_csv(run.split, infer_schema=False)
    then, types = stored.get_columns(), [] if data.row_tables is None else [data.row_tables]
    earlier = _keys([*then[: len(ids)], *then[len(then) - len(types) :]])
    now = _keys([*ids, *types])
    new, old = now.join(earlier, now.columns[:-1])["row", "row_right"].to_numpy().T
    with collect_notes():
        labels = [column.str.strip_prefix("'") for column in then[len(ids) + 1 :]]
        pairs = [
            (
                target.read(data.targets[name], data.row_origin)[new],
                target.read(column, Origin())[old],
            )
            for target, column in zip(run.encoder.targets, labels, strict=False)
            if (name := find(target.name, data.targets.columns))
        ]
    if pairs and _agree(*map(np.concatenate, zip(*pairs, strict=True))):
        numbers = {name: part for part, name in enumerate(PART_NAMES, UNUSED) if name}
        parts[new] = then[len(ids)].replace_strict(numbers, default=UNUSED).to_numpy()[old]
    return parts


def _keys(columns: list[pl.Series]) -> pl.DataFrame:
    """As text without the apostrophe of a CSV file. Rows with the same ids are counted."""
    texts = (column.cast(pl.String).str.strip_chars_start("'") for column in columns)
    frame = pl.DataFrame({str(i): text for i, text in enumerate(texts)})
    return frame.with_columns(
        again=pl.int_range(pl.len()).over(frame.columns), row=pl.int_range(pl.len())
    )


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    both = ~np.isnan(one) & ~np.isnan(other)
    one, other = one[both], other[both]
    shuffled = np.random.default_rng(0).permutation(other)
    differing, by_chance = (np.sum(~np.isclose(one, own)) for own in (other, shuffled))
    return bool(differing <= (1 - _ALIKE) * by_chance)
