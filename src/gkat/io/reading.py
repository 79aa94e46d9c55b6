"""`read`, which infers a schema from the data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from gkat.data.dataset import Dataset
from gkat.data.pairs import LINKS
from gkat.data.schema import Schema, TargetKind
from gkat.errors import InputError
from gkat.io.formats import is_file, paired, read_objects, read_with, reader_of
from gkat.io.options import Options
from gkat.io.temporal.pyg import stands_for_tables

OF_LABELS = (
    *("target", "task", "split", "split_column", "split_by", "relation"),
    *("edge_time", "node_time", "label_delay", "repeats"),
)


def read(
    path: Any = None,
    *,
    edges: Any = None,
    nodes: Any = None,
    graphs: Any = None,
    features: Any = None,
    target: str | Sequence[str] = (),
    id: str | Sequence[str] | None = None,
    smiles: str | None = None,
    inputs: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    directed: bool = False,
    task: TargetKind | None = None,
    split_column: str | None = None,
    split: int | None = None,
    split_by: str | None = None,
    unknown_nodes: str = "error",
    edge_source: str | None = None,
    edge_target: str | None = None,
    edge_weight: str | None = None,
    edge_time: str | None = None,
    graph_column: str | None = None,
    bipartite: bool | None = None,
    knn: str | Sequence[str] = (),
    knn_k: int | None = None,
    text_model: str | None = None,
    relation: str | None = None,
    examples: Any = None,
    label_delay: str | float | timedelta | None = None,
    node_time: str | None = None,
    repeats: bool | None = None,
) -> Dataset:
    """Read a graph, or a set of graphs, from files, frames or graph objects.

    Give either `path` or `edges`::

        read("network.graphml", target="party")
        read("molecules.csv", target="solubility", split_by="scaffold")
        read(edges="transfers.csv", nodes=["accounts.csv", "shops.csv"], target="fraud")
        read(edges="payments.csv", nodes="accounts.csv", examples="reviews.csv", target="fraud")

    A table is a text file, Parquet, a workbook (`book.xlsx:Sheet` names a sheet), or a pandas or
    polars frame. Its separator, encoding, decimal mark and header are inferred, and column
    names match whatever their case. Ids stay as typed. Rows that repeat a pair of nodes become one
    edge: weights add up, other numbers are averaged, and the count is kept as an edge feature.
    With `examples`, and for links in time, each row stays an event of its own.

    Args:
        path: GraphML, GEXF, GML, Pajek, SIF, Matrix Market, a scipy or numpy adjacency matrix, an
            `.npz`, a TU or OGB zip or folder, an edge table, networkx or PyG graphs, `HeteroData`,
            `TemporalData`, or an SDF file or a table of SMILES, which need RDKit.
        edges: A table with a row for each edge: its source and target, and any weight and
            features. Several tables come as a list, or as a dict that names them.
        nodes: A table with a row for each node, or several. Without one, the nodes are those of
            the edges. Beside a graph file or a matrix, it adds columns to the nodes.
        graphs: A table with a row for each graph, which holds the targets.
        features: A JSON file from each node's id to a list of its feature ids, or a scipy or numpy
            matrix with a row for each node.
        target: The column or columns to learn, of the nodes, the graphs or the edges. Data to
            predict on needs none. In a table, a name with `*` or `?` is a pattern. For links,
            any column that marks the non-links with 0.
        id: The column of `nodes` that the edges refer to, if it does not have a usual name; one for
            each table if need be. In a table of SMILES or a graph file, what names each row.
        smiles: The column of SMILES, if it is not called `smiles`.
        inputs: Columns that the model gets besides a molecule, or attributes besides PyG's `x`.
        ignore: Columns to leave out.
        directed: Keep the direction of each edge.
        task: `"classification"`, `"regression"` or `"links"`. By default the targets decide.
        split_column: A column that holds `train`, `val` or `test`.
        split: Which of the splits stored in an `.npz`, an OGB set or PyG's masks to use, from 0.
            By default the first.
        split_by: A column of times, a column of groups that each stay in one part, or
            `"scaffold"`. `"time:COLUMN"` and `"group:COLUMN"` say which a column is.
        unknown_nodes: For an id that `nodes` lacks: `"error"`, `"drop"` its edges, or `"add"` it.
        edge_source: The column of `edges` that an edge runs from, if its name does not say so.
        edge_target: The column of `edges` that an edge runs to.
        edge_weight: The column of `edges` that holds weights, if it is not called `weight`.
        edge_time: The column of `edges` that says when an edge came. With `task="links"` and no
            `split_by`, the next link is predicted.
        graph_column: The column that names a node's or an edge's graph, if it is not `graph`.
        bipartite: Whether sources and targets are two sets of nodes, so that user 1 is not item 1.
            By default the file must show it.
        knn: For one table and no edges: its columns of coordinates, such as `"lat,lon"`. Each row
            is linked to its nearest. A PyG `Data` with `pos` and no `edge_index` is linked unasked.
        knn_k: How many nearest; 8 by default.
        text_model: A sentence-transformers model for columns of free text, by name or as a folder.
            By default their words are hashed. It needs `pip install 'gkat[text]'`.
        relation: Whose links or edges to predict: the name of an edge table, or a value in its
            column `relation`.
        examples: A table of an id, a time, the targets and optionally `split`. Each row asks about
            that node as of that time, and sees only what came before.
        label_delay: How long after an example's time its label is known, such as `"30d"`. From
            then on it is an input of later examples. By default no label is.
        node_time: With `examples`, the column of `nodes` that says when a node came.
        repeats: For links with times: whether to predict the next link, be it new or not, in place
            of new pairs. By default, if a fifth of the rows repeat a pair.

    Returns:
        The data as it was given. Its `notes` say what was decided on the caller's behalf.

    Raises:
        InputError: For a file that cannot be read or is ambiguous, naming the line and the cause,
            and for an option that does not apply to the format.
    """
    return _dataset(Options.of(**locals()))


def as_dataset(
    obj: Any,
    *,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    knn: str | Sequence[str] = (),
    text_model: str | None = None,
    relation: str | None = None,
    examples: Any = None,
    label_delay: str | float | timedelta | None = None,
) -> Dataset:
    """A `Dataset` from a path, a frame, networkx graphs, or PyG's graphs, data set or loader.

    `target` names attributes of networkx nodes or graphs; by default `y`, `label` or `target`.
    `ignore` names their attributes, or PyG's `x`, `pos`, `edge_attr` or `edge_weight`.
    """
    given: dict[str, Any] = {"knn": knn, "text_model": text_model, "relation": relation}
    given |= {"examples": examples, "label_delay": label_delay}
    options = Options.of(path=obj, target=target, task=task, ignore=ignore, **given)
    if isinstance(obj, Dataset) or is_file(obj) or stands_for_tables(options):
        return _dataset(options)
    return read_with(read_objects, options, None)


def _dataset(options: Options) -> Dataset:
    obj, task = options.path, options.task
    if not isinstance(obj, Dataset):
        data = read_with(reader_of(obj), options, None)
        again = partial(_read_again, options, _stamps(data.paths))
        return _readable(data, again) if data.schema.edges or data.examples else data
    if options.target or options.ignore:
        option = "target" if options.target else "ignore"
        raise InputError(
            f"{option} does not apply to data that is read already: pass it to gkat.read."
        )
    options.refuse(["--edges"], "data that is read already")
    options.allow([], "data that is read already")
    links, fixed = obj.schema.about_links, obj.pairs or obj.examples
    if fixed and (options.relation or (task and (task == LINKS) != links)):
        raise InputError(
            "This data was read for another task. Pass task and relation to gkat.read."
        )
    if not fixed and (task == LINKS or options.relation):
        obj = paired(obj, options, None)
    schema, task = obj.schema, None if links else task
    schema = replace(schema, target=replace(schema.target, kind=task)) if task else schema
    schema = replace(schema, text_model=options.text_model) if options.text_model else schema
    return obj if schema is obj.schema else replace(obj, schema=schema)


def _readable(data: Dataset, again: Callable[..., Dataset | None]) -> Dataset:
    return replace(data, read_again=again, plain=data.plain and _readable(data.plain, again))


def _read_again(
    options: Options, stamps: dict[Path, Any], schema: Schema, **changes: Any
) -> Dataset | None:
    if _stamps(stamps) != stamps:
        return None
    unlabelled: dict[str, Any] = dict.fromkeys(OF_LABELS) | {"target": ()}
    return read_with(reader_of(options.path), replace(options, **unlabelled | changes), schema)


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    stats = {path: path.stat() for path in paths if path.exists()}
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}
