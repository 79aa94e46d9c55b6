"""The few rows that one example's prediction rests on, as a task of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gkat.data.temporal.encoder import EncodedTable
from gkat.data.temporal.tables import DatedTable
from gkat.tasks.temporal.example import ExampleTask

T = TypeVar("T", bound=ExampleTask)
_HOPS = 2


def surroundings(task: T) -> tuple[T, list[np.ndarray]]:
    """A task of one row with only its surroundings, and which rows of each table those are. It is
    for predicting alone: its `data` stays whole."""
    history, kept = task.history, _reached(task)
    places = [np.append(np.where(own, own.cumsum() - 1, -1), -1).astype(np.int32) for own in kept]
    rows, tables = list(map(np.flatnonzero, kept)), []
    for table, own in zip(history.tables, rows, strict=True):
        each = zip(table.spec.keys, table.keys, strict=True)
        keys = [places[key.table][named[own]] for key, named in each]
        tables.append(DatedTable(table.spec, table.time[own], keys))
    each_order = zip(history.orders, kept, places, strict=True)
    orders = [place[order[own[order]]] for order, own, place in each_order]
    encoded = [
        EncodedTable(x[own], dates[own], None if text is None else text[own])
        for (x, dates, text), own in zip(task.encoded.tables, rows, strict=True)
    ]
    part = replace(
        task,
        encoded=replace(task.encoded, tables=encoded),
        history=replace(history, tables=tables, orders=orders),
        ends=places[task.asked.asked][task.ends].astype(np.int64),
    )
    return part, rows


def _reached(task: ExampleTask) -> list[np.ndarray]:
    """The earlier events of the example's nodes and of their partners, the nodes that those name,
    and their labels."""
    tables, time = task.history.tables, task.times[0]
    # The last entry takes the keys of -1.
    kept = [np.zeros(len(own) + 1, bool) for own in tables]
    for table, nodes in task.anchors(np.zeros(1, np.int64)):
        kept[table][nodes] = True
    for hop in range(_HOPS + 1):
        for own in kept:
            own[-1] = False
        read = [i for i, own in enumerate(tables) if hop < _HOPS or own.spec.role == "labels"]
        for place, rows in [(i, _events_of(tables[i], kept, time)) for i in read]:
            kept[place][rows] = True
            for key, named in zip(tables[place].spec.keys, tables[place].keys, strict=True):
                kept[key.table][named[rows]] = True
    return [own[:-1] for own in kept]


def _events_of(table: DatedTable, nodes: Sequence[np.ndarray], time: float) -> np.ndarray:
    found = np.zeros(len(table), bool)
    for key, named in zip(table.spec.keys, table.keys, strict=True):
        found |= nodes[key.table][named]
    return np.flatnonzero(found & (table.time < time))
