"""Under a split by time, inputs are fitted to the training period, as they would be in use."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from gkat.data.dataset import TEST, TRAIN, VAL, Dataset
from gkat.data.memmap import chunks, zeros_beside
from gkat.data.origin import Origin
from gkat.data.preprocessing.choose import Chooser
from gkat.data.preprocessing.columns import Column, Date
from gkat.errors import InputError
from gkat.notes import collect_notes, note
from gkat.words import counted, shown


def refitted(chooser: Chooser, columns: list[Column], data: Dataset) -> list[Column]:
    """Each column's type follows all its rows, and its scale or categories only the earlier."""
    if not columns or not (later := _later_rows(chooser, data)).any():
        return columns
    earlier, kept = replace(chooser, frame=chooser.frame.filter(~later), labels={}), []
    for column in columns:
        own: Column | None = column
        # The earlier rows alone may not settle a decimal mark, or the order of day and month.
        with suppress(InputError), collect_notes():
            own = earlier.choose(earlier.frame[column.name])
        if own is None:
            reason = "its rows in the training period give nothing to learn from"
            text = f"Column {shown(column.name)} is left out: {reason}."
            note(text, table=chooser.table, column=column.name, reason=reason)
        else:
            kept.append(own if _reading(own) == _reading(column) else column)
    return kept


def note_later_dates(
    chooser: Chooser, columns: list[Column], data: Dataset, train: np.ndarray
) -> None:
    """Such a date may have been known in advance, as a due date is, so it is not hidden."""
    dates = [column for column in columns if isinstance(column, Date)]
    if not (dates and data.timeline and data.timeline.dated):
        return
    seen, end = ~_later_rows(chooser, data), data.timeline.end(train)
    for column in dates:
        if (column.days(chooser.frame[column.name], Origin())[seen] > end).any():
            note(
                f"Column {shown(column.name)} holds dates after the training period, in rows that "
                "training sees. Unless they were known in advance, they can give labels away and "
                f"flatter the scores: ignore the column or, if it says when each {chooser.table} "
                f"came, call it {shown(data.timeline.name)}."
            )


def _later_rows(chooser: Chooser, data: Dataset) -> np.ndarray:
    if data.later_pairs is not None and chooser.table == "edge":
        return data.later_pairs
    if data.later is None:
        return np.zeros(chooser.frame.height, bool)
    if chooser.table == "graph":
        later = np.zeros(data.num_rows, bool)
        later[data.batch] = data.later
        return later
    return data.later[data.edge_index[0]] if chooser.table == "edge" else data.later


def _reading(column: Column) -> tuple[str, bool | None]:
    return column.kind, getattr(column, "day_first", None)


def earlier_rows(matrix: np.ndarray | csr_array, later: np.ndarray) -> np.ndarray | csr_array:
    if not isinstance(matrix, np.ndarray):
        return matrix[~later]
    kept, filled = zeros_beside(matrix, (int((~later).sum()), matrix.shape[1]), matrix.dtype), 0
    for part in chunks(matrix, kept):
        rows = matrix[part][~later[part]]
        kept[filled : (filled := filled + len(rows))] = rows
    return kept


def blank_later(x: np.ndarray | csr_array, later: np.ndarray) -> np.ndarray | csr_array:
    """Later nodes keep their rows, and have no features for a model to scale by or attend to."""
    if not isinstance(x, np.ndarray):
        blank = csr_array(x.multiply(~later[:, None]))
        blank.eliminate_zeros()
        return blank
    blank = zeros_beside(x, x.shape, x.dtype)
    for part in chunks(x, blank):
        blank[part] = np.where(later[part, None], 0, x[part])
    return blank


def note_periods(data: Dataset, training: Dataset, split: np.ndarray) -> None:
    """What each part sees of the edges, and how that can still flatter a score."""
    undated = data.graphs and all(table.time is None for table in data.edges.tables)
    if data.timeline is None or data.pairs or data.examples or undated:
        return
    note(
        f"Training sees the {training.num_edges:,} of {counted(data.num_edges, 'edge')} that are "
        "no later than its last row. Validation and test rows are each scored, and listed in "
        "predictions.csv, on the edges up to their own part's last row."
    )
    times, ends = data.timeline.times, np.full(data.num_rows, np.nan)
    for part in {VAL, TEST}.intersection(np.unique(split)):
        ends[split == part] = data.timeline.end((split >= TRAIN) & (split <= part))
    exposed = np.zeros(data.num_rows, bool)
    for table in data.edges.tables:
        for nodes in table.index if table.time is not None else ():
            rows = nodes if data.batch is None else data.batch[nodes]
            exposed[rows[(table.time > times[rows]) & (table.time <= ends[rows])]] = True
    if exposed.any():
        note(
            f"For {exposed.sum():,} of {counted(int((split > TRAIN).sum()), 'held-out row')}, an "
            f"edge came after the row's own {shown(data.timeline.name)} but within its part's "
            "period. If such an edge follows from the outcome, as a referral to collections "
            "follows a default, it can still give the label away and flatter the score. "
            "Remove edges of that kind."
        )
