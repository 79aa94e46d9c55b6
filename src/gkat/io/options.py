"""The options of `read`, checked as far as they can be without the data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import get_args

from gkat.data.dataset import EdgeRoles, Molecules, Tables, TargetKind
from gkat.data.origin import shown
from gkat.data.split_by import SplitBy
from gkat.errors import InputError


@dataclass(frozen=True)
class Trained:
    """How a model's data was read. New data is read the same way wherever it fits."""

    id: str
    targets: Sequence[str]
    edge_inputs: Sequence[str]
    edge_roles: EdgeRoles | None
    tables: Tables | None
    molecules: Molecules | None


@dataclass(frozen=True)
class Options:
    target: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    smiles: str | None = None
    inputs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    directed: bool = False
    task: TargetKind | None = None
    split_column: str | None = None
    split: int | None = None
    split_by: SplitBy | None = None
    unknown_nodes: str = "error"
    edge_roles: EdgeRoles = field(default_factory=EdgeRoles)
    edge_time: str | None = None
    graph_column: str | None = None
    trained: Trained | None = None

    def __post_init__(self) -> None:
        check_task(self.task)
        if self.split_by and self.split_column:
            raise InputError("--split-by and --split-column each give the split. Pass one of them.")
        if self.unknown_nodes not in ("error", "drop", "add"):
            raise InputError(
                f"--unknown-nodes is error, drop or add, not {shown(self.unknown_nodes)}."
            )

    @property
    def label_columns(self) -> list[str]:
        """The columns that say what to learn and from which rows, and so are no inputs."""
        split = self.split_by.column if self.split_by else self.split_column
        learnt = self.trained.targets if self.trained else ()
        return [*self.target, *learnt, *filter(None, [split])]

    def refuse(self, flags: Collection[str], subject: str) -> None:
        for flag in self._given():
            if flag in flags:
                raise InputError(f"{flag} does not apply to {subject}.")

    def allow(self, flags: Collection[str], subject: str) -> None:
        self.refuse([flag for flag in self._given() if flag not in flags], subject)

    def _given(self) -> list[str]:
        values = {
            "--target": self.target or None,
            "--id": self.id or None,
            "--smiles": self.smiles,
            "--input": self.inputs or None,
            "--ignore": self.ignore or None,
            "--directed": self.directed or None,
            "--split-column": self.split_column,
            "--split": self.split,
            "--split-by": self.split_by,
            "--unknown-nodes": None if self.unknown_nodes == "error" else self.unknown_nodes,
            "--edge-source": self.edge_roles.source,
            "--edge-target": self.edge_roles.target,
            "--edge-weight": self.edge_roles.weight,
            "--edge-time": self.edge_time,
            "--graph-column": self.graph_column,
        }
        return [flag for flag, value in values.items() if value is not None]


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))


def check_task(task: str | None) -> None:
    if task is not None and task not in get_args(TargetKind):
        raise InputError(f"--task is classification or regression, not {shown(task)}.")
