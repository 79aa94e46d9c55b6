"""Each target's task and its balance or spread; or, with no target, what could be one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gkat.data.dataset import NODE_TABLE, TEST, TRAIN, VAL, Dataset
from gkat.data.parse.numbers import infer_numbers, require_numbers
from gkat.data.preprocessing.choose import Chooser, parse_column
from gkat.data.preprocessing.targets import Target, describe_target
from gkat.data.summary.shape import spread
from gkat.errors import InputError
from gkat.notes import collect_notes


def try_targets(data: Dataset) -> list[Target]:
    """The targets that have a task. Only a cell that cannot be read raises."""
    targets = []
    for column in data.targets:
        try:
            targets.append(describe_target(column, data.task, data.row_origin))
        except InputError:
            if data.task is None:
                infer_numbers(column, data.row_origin)
            elif data.task == "regression":
                require_numbers(column, data.row_origin)
    return targets


def describe_targets(
    data: Dataset, targets: Sequence[Target], split: np.ndarray | None
) -> list[dict[str, Any]]:
    return [_describe(data, target, split) for target in targets]


def possible_targets(data: Dataset) -> list[dict[str, Any]]:
    """The columns that --target would take, without those that look like ids or dates."""
    columns = [*data.graph_columns, *data.spare_columns] if data.graph_level else data.node_columns
    origin, found = data.row_origin, []
    chooser = Chooser("node", origin, 0, {})
    for column in columns:
        with suppress(InputError), collect_notes():
            parsed = parse_column(column, origin)
            if column.name in (data.ids.name, NODE_TABLE) or parsed.kind == "date":
                continue
            if not chooser.useless(column, parsed):
                target = describe_target(column, data.task, origin)
                classes = target.classes and len(target.classes)
                found.append({"name": target.name, "task": _task(target), "classes": classes})
    return found


def _describe(data: Dataset, target: Target, split: np.ndarray | None) -> dict[str, Any]:
    column, origin = data.targets[target.name], data.row_origin
    # Numbers as they were given: scaling them and back would round them.
    numeric = target.classes is None
    with collect_notes():
        y = require_numbers(column, origin).to_numpy() if numeric else target.encode(column, origin)
    known = ~np.isnan(y) if data.unreadable is None else ~np.isnan(y) & ~data.unreadable
    classes = None
    if target.classes is not None:
        parts = {"rows": known}
        if split is not None:
            named = {"train": TRAIN, "val": VAL, "test": TEST}
            parts |= {name: known & (split == part) for name, part in named.items()}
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
        "task": _task(target),
        "labelled": int(known.sum()),
        "gaps": int((~known).sum()),
        "classes": classes,
        "spread": spread(y[known]) if numeric else None,
    }


def _task(target: Target) -> str:
    return "regression" if target.classes is None else "classification"
