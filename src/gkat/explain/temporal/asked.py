"""Finding the example, or making the pair, that a user names."""

from typing import Any

import numpy as np

from gkat.errors import InputError
from gkat.explain.lookup import named_node, named_pair, rows_with_id, suggestion, typed_text
from gkat.tasks.temporal.example import ExampleTask
from gkat.words import counted, shown


def asked_about(task: Any, name: object) -> tuple[ExampleTask, int, list[str]]:
    """A task, its row, and a remark on as of when that asks."""
    if task.encoder.schema.about_links:
        pair = task.asking(named_pair(name, task.data.plain), np.array([task.now]))
        return pair, 0, ["It is asked as of just after the last link."]
    text, data = named_node(name), task.data
    if not (rows := rows_with_id(data, text)):
        known = typed_text(text) in task.asked.tables[task.asked.asked].ids
        advice = "Add a row with that id and a time." if known else suggestion(data, text)
        raise InputError(f"No example of {data.row_origin.name} is about {shown(text)}. {advice}")
    row = rows[int(task.times[rows].argmax())]
    which = f"the latest of its {counted(len(rows), 'example')}" if rows[1:] else "its only example"
    return task, row, [f"This is {which} in {data.row_origin.name}."]
