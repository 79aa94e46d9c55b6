"""The format of `--knn`: one table with coordinates, whose rows are linked to their nearest."""

from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, NodeTable, row_numbers
from gkat.data.limits import check_graph_size
from gkat.data.names import IDS, find_any, found, require, unused, words
from gkat.data.nearest import nearest_edges, on_sphere
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import require_numbers
from gkat.data.schema import KnnSpec, Schema
from gkat.errors import InputError
from gkat.io.options import OF_ROWS, Options
from gkat.io.relational.first_row import settle_header
from gkat.io.relational.from_tables import named_sources
from gkat.io.relational.infer import Roles, read_cells
from gkat.io.relational.node_table import Nodes, check_ids
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import counted, listed, shown

_LATITUDES, _LONGITUDES = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_FARTHEST = 1e100


def accepts(options: Options, schema: Schema | None) -> bool:
    return bool(options.knn or (schema and schema.knn and schema.nodes))


def read(options: Options, schema: Schema | None) -> Dataset:
    subject = "a table whose edges come from its coordinates"
    options.refuse(["--edges"], subject)
    options.allow([*OF_ROWS, "--nodes", "--knn", "--knn-k", "--unknown-nodes"], subject)
    sources = [
        *named_sources(options.path, "nodes").values(),
        *named_sources(options.nodes, "nodes").values(),
    ]
    if len(sources) != 1:
        raise InputError(f"--knn links the rows of one table, and {len(sources)} are given.")
    roles, stored = Roles(options, schema), schema.knn if schema else None
    if schema and not stored:
        options.refuse(["--knn"], "this model, which was trained on edges that were given")
    names = options.knn or (stored.columns if stored else [])
    table = settle_header(read_cells(sources[0], [*IDS, *names, *roles.labels]), [])
    frame, origin = table.frame, table.origin
    roles.expand_targets([table])
    spec = _spec([require(name, frame.columns, "--knn", origin.name) for name in names], options)
    if stored:
        spec = replace(spec, neighbours=options.knn_k or stored.neighbours)
    elif both := found(roles.options.target, spec.columns):
        raise InputError(
            f"{listed(both)} cannot be a target and a coordinate: the edges would give it away."
        )
    for flag, given in roles.required.items():
        for name in given:
            require(name, frame.columns, flag, origin.name)
    if options.split_by:
        require(options.split_by.column, frame.columns, "--split-by", origin.name)
    check_graph_size(frame.height, frame.height * spec.neighbours, origin.name)

    places, nodes = _places(frame, origin, spec), _with_ids(table, roles)
    spec = replace(spec, numbered=nodes.id not in frame.columns)
    columns = roles.row_columns(nodes, nodes.id)
    roles_of = {"nodes": {"nodes": nodes.spec(roles)}, "left_out": {"node": columns.left_out}}
    return Dataset.of(
        roles.options.schema(knn=spec, **roles_of),
        NodeTable(nodes.ids, columns.inputs, origin, places=places),
        nearest_edges(places, nodes.ids, spec),
        **columns.fields,
    )


def as_trained(data: Dataset, schema: Schema) -> Dataset:
    """Data for a model of points has to be linked as the training data was."""
    stored, spec = schema.knn, data.schema.knn
    if stored and (
        not spec
        or bool(data.schema.nodes) != bool(schema.nodes)
        or (len(spec.columns), spec.spherical, spec.neighbours)
        != (len(stored.columns), stored.spherical, stored.neighbours)
    ):
        what = "the table" if schema.nodes else "PyG data with pos"
        raise InputError(
            f"The model links each row to its {stored.neighbours} nearest by "
            f"{listed(stored.columns)}. Pass {what} alone, without edges, --knn or --knn-k."
        )
    return data


def _spec(columns: list[str], options: Options) -> KnnSpec:
    if len(set(columns)) < len(columns):
        raise InputError(f"--knn names a column twice: {listed(columns)}.")
    up, around = ([c for c in columns if own & set(words(c))] for own in (_LATITUDES, _LONGITUDES))
    spherical = len(up) == len(around) == 1 and up != around
    if spherical and len(columns) > 2:
        raise InputError(
            f"--knn takes {listed([*up, *around])} on the sphere, where no third coordinate has a "
            "distance. Name only those two: the other columns are still inputs."
        )
    return KnnSpec([*up, *around] if spherical else columns, spherical, options.neighbours)


def _places(frame: pl.DataFrame, origin: Origin, spec: KnnSpec) -> np.ndarray:
    values = [require_numbers(frame[name], origin) for name in spec.columns]
    limits = (90, 360) if spec.spherical else [_FARTHEST] * len(values)
    for name, column, limit in zip(spec.columns, values, limits, strict=True):
        if (row := first((column.abs() > limit).fill_null(False))) is not None:
            hint = " Check that these are degrees, and not swapped." if spec.spherical else ""
            raise origin.error(
                row, f"{column[row]:g} in column {shown(name)} is not within ±{limit:g}.{hint}"
            )
    places = np.column_stack([column.to_numpy() for column in values]).astype(np.float64)
    how = "on the sphere" if spec.spherical else "in a straight line, in the columns' own units"
    note(f"Each row is linked to its {spec.neighbours} nearest by {listed(spec.columns)}, {how}.")
    if (lacking := np.isnan(places).any(axis=1)).all():
        raise InputError(f"No row of {origin.name} has all of {listed(spec.columns)}.")
    if lacking.any():
        rows = counted(int(lacking.sum()), "row")
        note(f"A coordinate is missing in {rows}. Such a row has no edges.")
    return on_sphere(*places.T) if spec.spherical else places


def _with_ids(table: Table, roles: Roles) -> Nodes:
    """No edge names the rows, so they need no ids."""
    free = [name for name in table.frame.columns if not find_any(roles.labels, [name])]
    if (name := find_any([*roles.id_names, *IDS], free)) is None:
        name = unused("id", table.frame.columns)
        table = replace(
            table, frame=table.frame.with_columns(row_numbers(table.frame.height).alias(name))
        )
        note("There is no id column, so the rows are numbered from 0. Pass --id to name one.")
    nodes = Nodes.of(table, name)
    check_ids(nodes, name)
    return nodes
