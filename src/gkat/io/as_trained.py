"""Reading data under a model's schema."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from gkat.data.dataset import Dataset
from gkat.data.names import expanded, find, found
from gkat.data.pairs import LINKS
from gkat.data.schema import Schema
from gkat.errors import InputError
from gkat.io import points, smiles
from gkat.io.formats import is_file, paired, read_files, read_objects, read_with, with_notes
from gkat.io.options import Options, as_names
from gkat.io.reading import OF_LABELS, as_dataset
from gkat.io.relational.apply import conform
from gkat.io.temporal.interactions import as_events
from gkat.words import listed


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
    of_objects = not (data is None or isinstance(data, Dataset) or is_file(data))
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
        events = with_notes(partial(as_events, links, schema.temporal))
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
        dataset = paired(conform(data, schema), Options(), schema)
    elif data is None or is_file(data):
        options = _as_trained(schema, {"path": data, **flags})
        task = schema.target.kind if labelled and not schema.tabular else None
        dataset = read_with(read_files, replace(options, task=task), schema)
    else:
        dataset = read_with(read_objects, Options(data, **flags), schema)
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
    flags = {name: value for name, value in flags.items() if name not in OF_LABELS}
    if "nodes" in flags:
        flags.setdefault("unknown_nodes", schema.unknown_nodes)
    flags["directed"] = schema.directed
    return Options.of(**flags)
