"""The table of formats, and handing each input to its reader."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from gkat.data.dataset import Dataset
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io import networkx, npz, ogb, points, pyg, pyg_typed, smiles, tu
from gkat.io.graph_files import format_of, is_matrix
from gkat.io.molecule_files import is_sdf
from gkat.io.options import Options
from gkat.io.other_formats import refuse_known
from gkat.io.pairs import with_pairs
from gkat.io.relational import from_file, from_tables
from gkat.io.source import is_frame, paths_in, preview
from gkat.io.tables.unusable import refusing_unusable
from gkat.io.temporal import from_examples
from gkat.io.temporal.interactions import as_events, is_about_events
from gkat.io.temporal.pyg import as_tables, stands_for_tables
from gkat.notes import collect_notes


class Format(Protocol):
    """A module. Given a model's schema, it applies that in place of inferring one."""

    def accepts(self, options: Options, schema: Schema | None) -> bool: ...

    def read(self, options: Options, schema: Schema | None) -> Dataset: ...


_FORMATS: Sequence[Format] = (from_file, npz, ogb, tu, smiles, from_tables)
"""The first that accepts the input reads it."""


def read_with(
    reader: Callable[[Options, Schema | None], Dataset], options: Options, schema: Schema | None
) -> Dataset:
    if stands_for_tables(options):
        reader, options = read_files, as_tables(options, training=schema is None)
    with collect_notes() as notes, refusing_unusable(options, notes):
        data = reader(options, schema)
    given = options.path, options.graphs, options.nodes, options.edges, options.features
    paths = tuple(path for one in (*given, options.examples) for path in paths_in(one))
    if schema is None and data.schema.edges:  # Reading has expanded any patterns.
        options = replace(options, target=tuple(data.schema.target.named))
    return paired(replace(data, reader_notes=tuple(notes), paths=paths), options, schema)


def reader_of(obj: Any) -> Callable[[Options, Schema | None], Dataset]:
    return read_files if obj is None or any(map(is_file, _members(obj))) else read_objects


def read_files(options: Options, schema: Schema | None) -> Dataset:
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


def read_objects(options: Options, schema: Schema | None) -> Dataset:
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


def paired(data: Dataset, options: Options, schema: Schema | None) -> Dataset:
    if data.examples:
        return data
    data = with_notes(partial(with_pairs, data, options, schema))
    if schema is None and is_about_events(data, options):
        return with_notes(partial(as_events, data, None, options))
    return data


def with_notes(make: Callable[[], Dataset]) -> Dataset:
    with collect_notes() as notes:
        data = make()
    return replace(data, reader_notes=(*data.reader_notes, *notes)) if notes else data


def is_file(given: Any) -> bool:
    """Whether it is for `read`: a path, or a frame or a matrix that stands in for a file."""
    return isinstance(given, str | os.PathLike) or is_frame(given) or is_matrix(given)
