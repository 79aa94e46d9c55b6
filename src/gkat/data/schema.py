"""The role of each column: inferred by a reader, stored with a run, and applied at prediction."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from gkat.errors import InputError

TargetKind = Literal["classification", "regression", "links"]
NODE_TABLE, EDGE_TABLE = "node table", "edge table"
"""The input columns that hold a node's type and an edge's relation, where there are several."""
T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # One is slow to build.
strict = with_config(ConfigDict(strict=True, allow_inf_nan=False))
"""Marks a dataclass for `load`. It holds for the dataclasses inside it too."""


@dataclass(frozen=True)
class NodeSpec:
    """A node type: the tables that have these columns."""

    columns: list[str]
    id: str


@dataclass(frozen=True)
class EdgeSpec:
    """A relation: the tables that have these columns."""

    columns: list[str]
    source: str | None = None
    """None, like `target`, if training had no edge to show which way they run."""
    target: str | None = None
    weight: str | None = None
    named: list[str] = field(default_factory=list)
    """The columns whose role the user gave. A stored schema does not overrule those."""
    sides: list[str] = field(default_factory=list)
    """The node types of the sources and of the targets, if those are two sets."""


@dataclass(frozen=True)
class TargetSpec:
    level: str = "node"
    """A key of `tasks.TASKS`."""
    table: Literal["node", "graph", "edge"] = "node"
    """The table that holds the targets. Tasks of several levels may share one."""
    columns: list[str] = field(default_factory=list)
    kind: TargetKind | None = None
    """None leaves it to the values."""
    named: list[str] = field(default_factory=list)
    """As the user named them. An attribute that holds vectors gives several columns."""
    relations: list[str] = field(default_factory=list)
    """Of several, those whose edges are predicted."""
    relation_column: str | None = None
    """The column whose values are the relations, unless the tables are."""
    context: list[str] = field(default_factory=list)
    """The commonest other relations, which a model tells apart."""
    mirrors: list[str] = field(default_factory=list)
    """The relations that only repeat the predicted links, and are left out."""
    two_sets: bool = False
    """Whether every link is between two sets of nodes."""
    either_way: bool = False
    """Whether rows name those two sets in either order."""
    twins: bool = False
    """Whether the labelled rows of a pair mirror each other."""


@dataclass(frozen=True)
class SmilesSpec:
    smiles: str
    id: str | None
    """None if the SMILES stand in for want of an id column."""
    version: int
    """Of the atom and bond features, whose scales are fixed and not fitted."""
    stereo_groups: bool = False
    """Whether a racemate is told from the enantiomer that is drawn."""


@dataclass(frozen=True)
class KnnSpec:
    columns: list[str]
    spherical: bool
    """Whether they are a latitude and a longitude, in that order."""
    neighbours: int
    numbered: bool = False
    """Whether the table has no ids, so that its rows were numbered."""


@dataclass(frozen=True)
class KeySpec:
    """A foreign key. A column that names nodes of several types is one key for each."""

    column: str
    table: int


@dataclass(frozen=True)
class TableSpec:
    """A table of data in time."""

    name: str
    role: Literal["nodes", "edges", "ids", "labels"]
    """A table of `ids` has no file: its nodes are those that the keys name."""
    columns: list[str] = field(default_factory=list)
    id: str | None = None
    time: str | None = None
    clock: str | None = None
    """The column with the time of day, if that stands apart."""
    whole_days: bool = False
    """Whether its rows have only a day, and so are known once that has ended."""
    keys: list[KeySpec] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TemporalSpec:
    tables: list[TableSpec]
    asked: int
    """The table whose nodes the examples are about."""
    time: str
    """The examples' column of times."""
    dated: bool
    inputs: list[str] = field(default_factory=list)
    """The examples' own."""
    label_delay: float | None = None
    links: "Schema | None" = None
    """For links in time: how their tables are read."""
    learnt_until: float | None = None
    """For links in time: the end of the validation period."""


@strict
@dataclass(frozen=True)
class Schema:
    nodes: dict[str, NodeSpec] = field(default_factory=dict)
    edges: dict[str, EdgeSpec] = field(default_factory=dict)
    """Empty, like `nodes`, unless the graph came as tables."""
    target: TargetSpec = field(default_factory=TargetSpec)
    molecules: SmilesSpec | None = None
    id_name: str = "id"
    """What a table of predictions calls its ids."""
    graph_column: str | None = None
    """The column of the node and edge tables that names each row's graph."""
    edge_inputs: list[str] | None = None
    """The edge columns that a model takes, once one is fitted. No others need to be parsed."""
    left_out: dict[str, dict[str, str]] = field(default_factory=dict)
    """For the node, edge and graph table: the role of each column that was set aside."""
    directed: bool = False
    id: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    unknown_nodes: Literal["error", "drop", "add"] = "error"
    """These three are the options of `read`, as they were given."""
    bipartite: bool = False
    """Whether an edge table's sources and targets are two sets of ids."""
    knn: KnnSpec | None = None
    """How the edges were made, if the data has only coordinates."""
    text_model: str | None = None
    temporal: TemporalSpec | None = None
    """Set if each row asks about nodes as of a time."""

    @property
    def tabular(self) -> bool:
        """Whether the data came as tables, and not as arrays or graph objects."""
        return bool(self.edges or self.molecules or self.temporal or (self.knn and self.nodes))

    @property
    def about_links(self) -> bool:
        """New ones, or the next in time."""
        return self.target.kind == "links" or bool(self.temporal and self.temporal.links)

    @property
    def relation(self) -> EdgeSpec | None:
        """The only relation, unless there are several or its source is unknown."""
        specs = list(self.edges.values())
        return specs[0] if len(specs) == 1 and specs[0].source else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, state: Any) -> "Schema":
        return load(cls, state, "schema")


def load(kind: type[T], state: Any, name: str) -> T:
    """Stored state from JSON. Never rename a stored field, and give each new one a default."""
    # A table is named after its file, whose name need not be Unicode.
    text = json.dumps(state, ensure_ascii=False).encode(errors="replace")
    try:
        return _adapter(kind).validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, [name, *fault["loc"]]))
        raise InputError(
            f"The stored {name} is damaged: {where}: {fault['msg']}. "
            "Restore config.json, or train again."
        ) from None
