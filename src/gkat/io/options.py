"""The arguments of `read`, checked as far as they can be without the data."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, get_args

from gkat.data.schema import Schema, TargetKind, TargetSpec
from gkat.data.splits import SplitBy
from gkat.errors import InputError
from gkat.words import shown

OF_ROWS = ("--target", "--id", "--ignore", "--split-column", "--split-by")
"""The flags that name columns of the table whose rows are predicted."""
_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 256


@dataclass(frozen=True, eq=False)
class Options:
    path: Any = None
    edges: Any = None
    nodes: Any = None
    graphs: Any = None
    features: Any = None
    target: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    smiles: str | None = None
    inputs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    directed: bool = False
    bipartite: bool | None = None
    task: TargetKind | None = None
    split_column: str | None = None
    split: int | None = None
    split_by: SplitBy | None = None
    unknown_nodes: Any = "error"
    edge_source: str | None = None
    edge_target: str | None = None
    edge_weight: str | None = None
    edge_time: str | None = None
    graph_column: str | None = None
    knn: tuple[str, ...] = ()
    knn_k: int | None = None
    text_model: str | None = None
    relation: str | None = None
    examples: Any = None
    label_delay: Any = None
    node_time: str | None = None
    repeats: bool | None = None

    @classmethod
    def of(cls, split_by: str | None = None, directed: bool = False, **given: Any) -> "Options":
        given |= {name: as_names(given.get(name)) for name in ("target", "id", "inputs", "ignore")}
        knn = (part.strip() for own in as_names(given.get("knn")) for part in own.split(","))
        given["knn"] = tuple(filter(None, knn))
        if isinstance(model := given.get("text_model"), os.PathLike):
            given["text_model"] = os.fspath(model)
        if given.get("task") == "links" and given.get("edge_time") and split_by is None:
            split_by, given["repeats"] = (
                f"time:{given['edge_time']}",
                given.get("repeats") is not False,
            )
        by = None if split_by is None else SplitBy.parse(split_by)
        return cls(split_by=by, directed=bool(directed), **given)

    def __post_init__(self) -> None:
        if self.task is not None and self.task not in get_args(TargetKind):
            raise InputError(
                f"--task is classification, regression or links, not {shown(self.task)}."
            )
        if self.split_by and self.split_column and not self.repeats:
            raise InputError("--split-by and --split-column each give the split. Pass one of them.")
        k = self.knn_k
        if k is not None and not (isinstance(k, Integral) and 1 <= k <= _MOST_NEIGHBOURS):
            raise InputError(f"--knn-k is a whole number from 1 to {_MOST_NEIGHBOURS}, not {k!r}.")
        if self.unknown_nodes not in ("error", "drop", "add"):
            raise InputError(
                f"--unknown-nodes is error, drop or add, not {shown(self.unknown_nodes)}."
            )

    @property
    def graph(self) -> Any:
        """What holds the edges."""
        return self.edges if self.path is None else self.path

    @property
    def neighbours(self) -> int:
        return int(self.knn_k or _NEIGHBOURS)

    @property
    def label_columns(self) -> list[str]:
        """The columns that say what to learn and from which rows, and so are no inputs."""
        split = self.split_by.column if self.split_by else self.split_column
        return [*self.target, *filter(None, [split])]

    @property
    def named_columns(self) -> list[str]:
        """Those to which an option gives another role than a target's."""
        split = self.label_columns[len(self.target) :]
        return [*self.id, *self.inputs, *self.ignore, *self.knn, *split]

    def schema(self, **roles: Any) -> Schema:
        """With the roles that a reader has settled."""
        return Schema(
            target=TargetSpec(kind=self.task, named=list(self.target)),
            directed=self.directed,
            id=list(self.id),
            ignore=list(self.ignore),
            unknown_nodes=self.unknown_nodes,
            text_model=self.text_model,
            **roles,
        )

    def refuse(self, flags: Collection[str], subject: str) -> None:
        for flag in self._given():
            if flag in flags:
                raise InputError(f"{flag} does not apply to {subject}.")

    def allow(self, flags: Collection[str], subject: str) -> None:
        allowed = ["--path", "--edges", "--task", "--text-model", "--relation", "--repeats", *flags]
        self.refuse([flag for flag in self._given() if flag not in allowed], subject)

    def _given(self) -> list[str]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return [
            "--" + field.name.replace("inputs", "input").replace("_", "-")
            for field, value in values
            if not (isinstance(value, type(field.default)) and value == field.default)
        ]


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))
