"""What is predicted: a task for each level, and an objective for each kind of target."""

from gkat.data import Schema
from gkat.errors import InputError
from gkat.tasks.base import IN_TIME, MANY_GRAPHS, ONE_GRAPH, PAIRS, Task, objectives_of
from gkat.tasks.graph import GraphTask
from gkat.tasks.node import NodeTask
from gkat.tasks.objective import Objectives
from gkat.tasks.pairs.edge import EdgeTask
from gkat.tasks.pairs.link import LinkTask
from gkat.tasks.temporal.example import ExampleTask
from gkat.tasks.temporal.interaction import InteractionTask

__all__ = [
    "IN_TIME",
    "MANY_GRAPHS",
    "ONE_GRAPH",
    "PAIRS",
    "TASKS",
    "Objectives",
    "Task",
    "objectives_of",
    "task_type",
]

TASKS: dict[str, type[Task]] = {
    "node": NodeTask,
    "graph": GraphTask,
    "edge": EdgeTask,
    "link": LinkTask,
    "example": ExampleTask,
    "interaction": InteractionTask,
}


def task_type(schema: Schema) -> type[Task]:
    if schema.target.level not in TASKS:
        raise InputError(f"This version of gkat has no task for the level {schema.target.level!r}.")
    return TASKS[schema.target.level]
