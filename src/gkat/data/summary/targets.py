"""Each target's task and its balance or spread; or, with no target, what could be one."""

from contextlib import suppress
from typing import Any

import numpy as np

from gkat.data.dataset import TEST, TRAIN, VAL, Dataset
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.preprocessing.choose import Chooser, parse_column
from gkat.data.preprocessing.targets import Target, describe_target
from gkat.data.schema import NODE_TABLE
from gkat.data.summary.shape import spread
from gkat.errors import InputError
from gkat.notes import collect_notes

PARTS = {"train": TRAIN, "val": VAL, "test": TEST}


def try_targets(data: Dataset) -> list[Target]:
    """The targets that have a task. Only a cell that cannot be read raises."""
    targets = []
    for column in data.targets:
        try:
            targets.append(describe_target(column, data))
        except InputError:
            if data.schema.target.kind is None:
                infer_numbers(column, data.row_origin)
            elif data.schema.target.kind == "regression":
                require_numbers(column, data.row_origin)
    return targets


def possible_targets(data: Dataset) -> list[dict[str, Any]]:
    """The columns that --target would take, without those that look like ids or dates."""
    origin, found = data.row_origin, []
    chooser = Chooser(data.schema.target.table, data.row_columns, origin)
    for column in chooser.frame:
        with suppress(InputError), collect_notes():
            parsed = parse_column(column, origin)
            if column.name in (data.ids.name, NODE_TABLE) or parsed.kind == "date":
                continue
            if not chooser.useless(column, parsed):
                target = describe_target(column, data)
                classes = target.classes and len(target.classes)
                found.append({"name": target.name, "task": target.kind, "classes": classes})
    return found


def describe(data: Dataset, target: Target, split: np.ndarray | None) -> dict[str, Any]:
    column, origin = data.targets[target.name], data.row_origin
    # Numbers as they were given: scaling them and back would round them.
    numeric = target.kind == "regression"
    with collect_notes():
        y = require_numbers(column, origin).to_numpy() if numeric else target.encode(column, origin)
    known = ~np.isnan(y) if data.unreadable is None else ~np.isnan(y) & ~data.unreadable
    classes = None
    if target.classes:
        parts = {"rows": known}
        if split is not None:
            parts |= {name: known & (split == part) for name, part in PARTS.items()}
        sizes = {
            name: np.bincount(y[rows].astype(np.int64), minlength=len(target.classes)).tolist()
            for name, rows in parts.items()
        }
        classes = [
            {"name": str(value), **{name: counts[i] for name, counts in sizes.items()}}
            for i, value in enumerate(target.classes)
        ]
    return {
        "name": target.name,
        "task": target.kind,
        "labelled": int(known.sum()),
        "gaps": int((~known).sum()),
        "classes": classes,
        "spread": spread(y[known]) if numeric else None,
    }
