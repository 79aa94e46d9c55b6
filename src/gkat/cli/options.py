"""The flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from gkat.api.model import Files
    from gkat.data import Dataset


Device = Annotated[
    str | None,
    Option("--device", metavar="NAME", help="cpu, cuda or cuda:N. Default: cuda if there is one."),
]
MemorySize = Annotated[
    str | None,
    Option(metavar="SIZE", help="The most memory to take, such as 8GB. Default: 80% of it."),
]
Threshold = Annotated[
    str | None,
    Option(
        metavar="GOAL",
        help="Predict the positive class from this probability on, or from one that meets a goal "
        "on validation: precision=0.9, recall=0.8, flagged=0.01 or f1.",
    ),
]
Raw = Annotated[
    bool,
    Option("--raw", help="Write text to CSV exactly, even if a spreadsheet would run it."),
]


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=text)


@dataclass(frozen=True)
class DataFlags:
    """One field for each argument of `gkat.read`."""

    path: Annotated[
        Path | None,
        Argument(
            metavar="DATA",
            help="A graph file, .npz, TU or OGB set, SDF or table of SMILES. Or give --edges.",
        ),
    ] = None
    edges: Annotated[
        list[Path] | None, _file("Edge table: source, target, other columns. Repeatable.")
    ] = None
    nodes: Annotated[
        list[Path] | None, _file("Node table: id, features and targets. Repeatable.")
    ] = None
    graphs: Annotated[Path | None, _file("For many graphs: a row for each, with targets.")] = None
    features: Annotated[Path | None, _file("JSON from each node id to its feature ids.")] = None
    examples: Annotated[
        Path | None, _file("Rows of id, time and targets: this node, as of this time.")
    ] = None
    label_delay: Annotated[
        str | None,
        Option(metavar="DURATION", help="How long an example's label takes to be known: 30d."),
    ] = None
    target: Annotated[
        list[str] | None,
        _column("Node, graph or edge column to predict, or a pattern. Repeatable."),
    ] = None
    id: Annotated[
        list[str] | None, _column("The column of ids. Repeat for several node tables.")
    ] = None
    smiles: Annotated[str | None, _column("The column of SMILES. Default: smiles.")] = None
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="Column to use beside the SMILES. Repeatable."),
    ] = None
    ignore: Annotated[list[str] | None, _column("Column to leave out. Repeat for several.")] = None
    edge_source: Annotated[str | None, _column("The column that an edge runs from.")] = None
    edge_target: Annotated[str | None, _column("The column that an edge runs to.")] = None
    edge_weight: Annotated[str | None, _column("The column of weights. Default: weight.")] = None
    edge_time: Annotated[str | None, _column("The column that says when an edge came.")] = None
    node_time: Annotated[str | None, _column("With --examples, when a node came.")] = None
    graph_column: Annotated[str | None, _column("Names a node's graph. Default: graph.")] = None
    directed: Annotated[
        bool | None, Option("--directed", help="Edges run from source to target only.")
    ] = None
    bipartite: Annotated[
        bool | None,
        Option("--bipartite/--no-bipartite", help="Sources and targets are two sets of ids."),
    ] = None
    knn: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="Link one table's rows by coordinates, such as lat,lon."),
    ] = None
    knn_k: Annotated[
        int | None, Option(metavar="N", help="How many nearest rows --knn links. Default: 8.")
    ] = None
    text_model: Annotated[
        str | None,
        Option(metavar="NAME", help="A sentence-transformers model for columns of free text."),
    ] = None
    task: Annotated[
        Literal["classification", "regression", "links"] | None,
        Option(help="links predicts new edges. Default: the target's values decide."),
    ] = None
    relation: Annotated[
        str | None, Option(metavar="NAME", help="Of several relations, the one to predict.")
    ] = None
    repeats: Annotated[
        bool | None,
        Option("--repeats/--no-repeats", help="For links in time: predict the next, new or not."),
    ] = None
    split_column: Annotated[str | None, _column("Column that holds train, val or test.")] = None
    split: Annotated[
        int | None, Option(metavar="N", help="Which stored split to use, counted from 0.")
    ] = None
    split_by: Annotated[
        str | None, _column("A column of times or of groups, or scaffold, to split by.")
    ] = None
    unknown_nodes: Annotated[
        Literal["error", "drop", "add"] | None,
        Option(help="What to do about an edge to an id that the node table lacks. Default: error."),
    ] = None

    def given(self) -> dict[str, Any]:
        """The flags that the user typed, as keywords for `gkat.read`."""
        typed = {name: value for name, value in vars(self).items() if value not in (None, [])}
        if len(self.edges or ()) == 1:  # It may be a graph file, and no table.
            typed["edges"] = typed["edges"][0]
        return typed

    def read(self) -> "Dataset":
        from gkat.io import read

        return read(**self.given())

    def files(self, *more: Path | None) -> "Files":
        from gkat.api.model import Files

        given = [self.path, *(self.edges or ()), *(self.nodes or ()), self.graphs, self.features]
        paths = [path.expanduser() for path in (*given, self.examples, *more) if path is not None]
        # `book.xlsx:Sheet` is in `book.xlsx`.
        books = [p.with_name(p.name.rpartition(":")[0]) for p in paths if ":" in p.name[1:]]
        return Files(self.given(), [*paths, *books])


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each parameter that is a dataclass, in that parameter's place."""
    own = inspect.signature(command).parameters.values()
    groups: Any = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in own
        for flag in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
