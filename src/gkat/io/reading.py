"""`read` infers a schema and `read_as` applies one. Both go through the table of formats."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.names import expanded, find, found
from gkat.data.pairs import LINKS
from gkat.data.schema import Schema, TargetKind
from gkat.errors import InputError
from gkat.io import networkx, npz, ogb, points, pyg, pyg_typed, smiles, tu
from gkat.io.graph_files import format_of, is_matrix
from gkat.io.molecule_files import is_sdf
from gkat.io.options import Options, as_names
from gkat.io.other_formats import refuse_known
from gkat.io.pairs import with_pairs
from gkat.io.relational import from_file, from_tables
from gkat.io.relational.apply import conform
from gkat.io.source import is_frame, paths_in, preview
from gkat.io.tables.unusable import refusing_unusable
from gkat.io.temporal import from_examples
from gkat.io.temporal.interactions import as_events, is_about_events
from gkat.io.temporal.pyg import as_tables, stands_for_tables
from gkat.notes import collect_notes
from gkat.words import listed


class Format(Protocol):
    """A module. Given a model's schema, it applies that in place of inferring one."""

    def accepts(self, options: Options, schema: Schema | None) -> bool: ...

    def read(self, options: Options, schema: Schema | None) -> Dataset: ...


_FORMATS: Sequence[Format] = (from_file, npz, ogb, tu, smiles, from_tables)
"""The first that accepts the input reads it."""
_OF_LABELS = (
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
    if isinstance(obj, Dataset) or _is_file(obj) or stands_for_tables(options):
        return _dataset(options)
    return _noted(_read_objects, options, None)


def _dataset(options: Options) -> Dataset:
    obj, task = options.path, options.task
    if not isinstance(obj, Dataset):
        data = _noted(_reader_of(obj), options, None)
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
        obj = _paired(obj, options, None)
    schema, task = obj.schema, None if links else task
    schema = replace(schema, target=replace(schema.target, kind=task)) if task else schema
    schema = replace(schema, text_model=options.text_model) if options.text_model else schema
    return obj if schema is obj.schema else replace(obj, schema=schema)


def _readable(data: Dataset, again: Callable[..., Dataset | None]) -> Dataset:
    return replace(data, read_again=again, plain=data.plain and _readable(data.plain, again))


def read_as(schema: Schema, data: Any = None, **flags: Any) -> Dataset:
    """Unlabelled data, read as a model's training data was.

    `data` is anything that `as_dataset` takes. Without it, `flags` are the keywords of `read`,
    which may repeat those of training.
    """
    return replace(_read_under(schema, data, flags), targets=pl.DataFrame())


def read_labelled(schema: Schema, data: Any = None, **flags: Any) -> Dataset:
    """As `read_as`, with those of the model's targets that the data has."""
    dataset, spec = _read_under(schema, data, flags, labelled=True), schema.target
    columns = [*dataset.targets, *dataset.row_columns]
    of_objects = not (data is None or isinstance(data, Dataset) or _is_file(data))
    if of_objects and not (dataset.pairs or dataset.examples):
        columns = [*as_dataset(data, target=spec.named, task=spec.kind).targets]
    by_name = {column.name: column for column in reversed(columns)}
    for name in spec.columns:  # Read without the model, it is a column of each type that has it.
        if typed := found((f"{own}.{name}" for own in schema.nodes), list(by_name)):
            merged = pl.select(pl.coalesce(by_name[own] for own in typed)).to_series()
            by_name.setdefault(name, merged.alias(name))
    if not (names := found(spec.columns, list(by_name))):
        raise InputError(
            f"{dataset.row_origin.name} has no labels: it lacks the target {listed(spec.columns)}."
        )
    return replace(dataset, targets=pl.DataFrame([by_name[name] for name in names]))


def _read_under(
    schema: Schema, data: Any, flags: dict[str, Any], labelled: bool = False
) -> Dataset:
    if schema.temporal and schema.temporal.links:
        links = _read_under(schema.temporal.links, data, flags)
        events = _with_notes(partial(as_events, links, schema.temporal))
        if labelled and not events.num_rows:
            raise InputError(
                "There is nothing to score: no link is later than those of validation."
            )
        return events
    while isinstance(data, Dataset) and data.plain:
        data = data.plain
    if isinstance(data, Dataset) and (schema.temporal or data.examples or flags):
        dataset = _as_examples(data, schema, flags)
    elif isinstance(data, Dataset):
        dataset = _paired(conform(data, schema), Options(), schema)
    elif data is None or _is_file(data):
        options = _as_trained(schema, {"path": data, **flags})
        task = schema.target.kind if labelled and not schema.tabular else None
        dataset = _noted(_read_files, replace(options, task=task), schema)
    else:
        dataset = _noted(_read_objects, Options(data, **flags), schema)
    dataset = points.as_trained(smiles.as_trained(dataset, schema), schema)
    nodes = dataset.nodes
    if dataset.rows is nodes and not dataset.examples:
        # Read without the model, an input may have been named as a target.
        inputs = (c for c in dataset.targets if not find(c.name, schema.target.columns))
        columns = [*nodes.columns, *(c for c in inputs if c.name not in nodes.columns)]
        nodes = replace(nodes, columns=pl.DataFrame(columns))
    return replace(dataset, nodes=nodes)


def _as_examples(data: Dataset, schema: Schema, flags: dict[str, Any]) -> Dataset:
    """Roles that were inferred without the model need not be those of training."""
    if data.read_again is None or (again := data.read_again(schema, **flags)) is None:
        raise InputError(
            "This data is not from tables in time, or its files have changed. Read it with "
            "gkat.read(nodes=..., edges=..., examples=...)."
        )
    return again


def _read_again(
    options: Options, stamps: dict[Path, Any], schema: Schema, **changes: Any
) -> Dataset | None:
    if _stamps(stamps) != stamps:
        return None
    unlabelled: dict[str, Any] = dict.fromkeys(_OF_LABELS) | {"target": ()}
    return _noted(_reader_of(options.path), replace(options, **unlabelled | changes), schema)


def _reader_of(obj: Any) -> Callable[[Options, Schema | None], Dataset]:
    return _read_files if obj is None or any(map(_is_file, _members(obj))) else _read_objects


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    stats = {path: path.stat() for path in paths if path.exists()}
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}


def _as_trained(schema: Schema, flags: dict[str, Any]) -> Options:
    targets = (
        [*schema.target.columns, *schema.target.named]
        if schema.target.kind == LINKS
        else schema.target.columns
    )
    named = expanded(as_names(flags.get("target")), targets)
    if others := [name for name in named if not find(name, targets)]:
        raise InputError(
            f"The model predicts {listed(targets)}, not {listed(others)}. Leave out --target, "
            "or name one of those."
        )
    relations, relation = schema.target.relations, flags.get("relation")
    if relation and relations and not find(relation, relations):
        raise InputError(f"The model predicts {listed(relations)}. Leave out --relation.")
    if flags.get("directed") and not schema.directed:
        raise InputError("The model was trained on undirected edges. Leave out --directed.")
    flags = {name: value for name, value in flags.items() if name not in _OF_LABELS}
    if "nodes" in flags:
        flags.setdefault("unknown_nodes", schema.unknown_nodes)
    flags["directed"] = schema.directed
    return Options.of(**flags)


def _read_files(options: Options, schema: Schema | None) -> Dataset:
    if from_examples.accepts(options, schema):
        return from_examples.read(options, schema)
    options.refuse(["--label-delay", "--node-time"], "data without --examples")
    if points.accepts(options, schema):
        return points.read(options, schema)
    options.refuse(["--knn-k"], "data without --knn")
    if options.graph is None:
        raise InputError(
            "No graph was given. Pass a graph file or a table of SMILES, "
            "or an edge table with --edges. To link one table by its coordinates, pass --knn."
        )
    if options.path is not None and options.edges is not None:
        named = isinstance(options.path, str | os.PathLike)
        name = options.path if named else "a graph that is given already"
        raise InputError(f"--edges does not apply to {name}. Repeat --edges for several tables.")
    _check_formats(options)
    return next(f for f in _FORMATS if f.accepts(options, schema)).read(options, schema)


def _check_formats(options: Options) -> None:
    """No file of another format is read as a table, unless the user has named its columns."""
    if options.smiles or (options.edge_source and options.edge_target):
        return
    for given in _members(options.graph):
        found = format_of(given, as_edges=True)
        if found and given is not options.graph:
            raise InputError(
                f"{given} is a whole graph in {found.name}, and cannot be one of several edge "
                "tables. Pass it alone, or save its edges as a table."
            )
        if is_sdf(preview(given)):
            if given is not options.path or options.nodes is not None:
                raise InputError(
                    f"{given} holds molecules. Pass it alone, without --edges or --nodes."
                )
        elif not found:
            refuse_known(given)


def _members(given: Any) -> list[Any]:
    """The tables of a list or a dict, or else the one thing that was given."""
    if isinstance(given, list | tuple):
        return list(given)
    return list(given.values()) if isinstance(given, dict) else [given]


def _noted(
    reader: Callable[[Options, Schema | None], Dataset], options: Options, schema: Schema | None
) -> Dataset:
    if stands_for_tables(options):
        reader, options = _read_files, as_tables(options, training=schema is None)
    with collect_notes() as notes, refusing_unusable(options, notes):
        data = reader(options, schema)
    given = options.path, options.graphs, options.nodes, options.edges, options.features
    paths = tuple(path for one in (*given, options.examples) for path in paths_in(one))
    if schema is None and data.schema.edges:  # Reading has expanded any patterns.
        options = replace(options, target=tuple(data.schema.target.named))
    return _paired(replace(data, reader_notes=tuple(notes), paths=paths), options, schema)


def _paired(data: Dataset, options: Options, schema: Schema | None) -> Dataset:
    if data.examples:
        return data
    data = _with_notes(partial(with_pairs, data, options, schema))
    if schema is None and is_about_events(data, options):
        return _with_notes(partial(as_events, data, None, options))
    return data


def _with_notes(make: Callable[[], Dataset]) -> Dataset:
    with collect_notes() as notes:
        data = make()
    return replace(data, reader_notes=(*data.reader_notes, *notes)) if notes else data


def _is_file(given: Any) -> bool:
    """Whether it is for `read`: a path, or a frame or a matrix that stands in for a file."""
    return isinstance(given, str | os.PathLike) or is_frame(given) or is_matrix(given)


def _read_objects(options: Options, schema: Schema | None) -> Dataset:
    obj, graphs = options.path, [options.path]
    if from_examples.accepts(options, schema):
        from_examples.check(options, schema)
        raise InputError("Examples ask about tables, or about PyG's HeteroData or TemporalData.")
    alone = networkx.is_graph(obj) or pyg_typed.is_graph(obj) or pyg.is_graph(obj)
    if not alone and (isinstance(obj, Iterable) or hasattr(obj, "indices")):
        graphs = pyg.unpack(obj)
    if not graphs:
        raise InputError("The data holds no graphs.")
    if pyg_typed.is_graph(graphs[0]):
        return pyg_typed.read(graphs, options, schema)
    library: Any = networkx if networkx.is_graph(graphs[0]) else pyg
    if strangers := [graph for graph in graphs if not library.is_graph(graph)]:
        inside = "" if strangers[0] is obj else f" of {type(strangers[0]).__name__}"
        raise InputError(
            f"A {type(obj).__name__}{inside} cannot be read as a graph. Pass what gkat.read gives, "
            "a path, a PyG Batch or data set, or a PyG or networkx graph or a list of either kind."
        )
    subject = "networkx graphs" if library is networkx else "PyG data"
    options.refuse(["--edges", *(["--input"] if library is networkx else [])], subject)
    linking = ["--knn", "--knn-k"] if library is pyg else []
    options.allow(["--target", "--ignore", "--directed", "--split", "--input", *linking], subject)
    return library.read(graphs, graphs[0] is not obj, options, schema)
