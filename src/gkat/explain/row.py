"""The explanation of a node, a graph or a molecule."""

import numpy as np
import polars as pl
import torch
from scipy.sparse.csgraph import dijkstra

from gkat.data import Dataset
from gkat.data.preprocessing.untargeted import node_types
from gkat.errors import InputError
from gkat.explain.effects.graphs import of_graph
from gkat.explain.effects.molecules import molecules, of_molecule
from gkat.explain.effects.nodes import of_node
from gkat.explain.explanation import VIRTUAL, Attended, Effects, Explanation, Question, left_out
from gkat.explain.labels import comparable
from gkat.explain.lookup import NewMolecule, fault, find_row, named_node, typed_text
from gkat.explain.weights import merge
from gkat.loaders.live import LiveGraph
from gkat.models.traits import links_of
from gkat.notes import note
from gkat.runs.run import Inputs, Run
from gkat.runs.scoring import plainly
from gkat.tasks.base import Scope
from gkat.words import listed, shown


def explain_row(run: Run, inputs: Inputs, question: Question) -> Explanation:
    name = named_node(question.name)
    (whole, known, given, rows), asked, smiles = _found(run, inputs, name)
    row = asked if rows is None else int(rows[asked])
    lacks = {
        own.target: own.reason() for own in run.encoder.untargeted if own.rows(whole.data)[row]
    }
    if not (targets := [own.name for own in whole.objectives if own.name not in lacks]):
        raise InputError(
            f"{next(iter(lacks.values()))}, so nothing is predicted for {shown(name)}. "
            "Explain a node of a type that has the target."
        )
    task, place, names, centre, subject = scope = whole.scope(row, smiles)
    links, hops, types, effects = links_of(task.encoded), None, None, None
    if centre is None:
        forecast = run.model.predict(task, known, run.memory)
    else:
        graph = LiveGraph.of(task, known, run.memory)
        forecast = run.model.predict_at(graph, graph.places[[place]])
        hops = dijkstra(links, directed=False, indices=centre, unweighted=True)
        types = node_types(task.data, run.encoder.untargeted)
    scale = question.scale(run, targets, forecast.means)
    if question.effects:
        if centre is not None:
            measured = of_node(run.model, graph, place, scale)
        elif smiles:
            measured = of_molecule(run, whole, row, task, smiles, scale)
        else:
            measured = of_graph(run, whole, task, names, scale)
        effects = Effects.of(measured, scale, targets)
    attended, alike = None, None
    if question.weights:
        each = zip(task.objectives, forecast.means, strict=True)
        directions = [own.direction(mean) * (own.name not in lacks) for own, mean in each]
        attended = _attended(
            run, scope, known, torch.block_diag(*directions), hops, question.effects
        )
    if centre is not None and hops is not None:
        alike = comparable(attended, links, hops, known, scale)
        alike = alike.insert_column(
            0, names.to_series().cast(pl.String).gather(alike["place"]).alias("id")
        )
    key, more = given.data.keys[asked], run.decisions.columns(plainly(forecast))
    return Explanation(
        subject=subject,
        name=str(smiles if key is None else key),
        prediction=given.prediction_table(*forecast[:2], slice(asked, asked + 1), more),
        targets=targets,
        remarks=[f"{why}, so it is not predicted." for why in lacks.values()],
        effects=effects,
        attended=attended,
        links=links,
        directed=whole.data.directed,
        hops=hops,
        smiles=smiles,
        types=types,
        comparable=alike,
    )


def lone_molecule(run: Run, name: object) -> Dataset:
    """A table for a SMILES that is given with none."""
    if columns := [own.name for own in run.encoder.graph_columns]:
        raise InputError(f"The molecule {shown(name)} needs a row, with its {listed(columns)}.")
    text = typed_text(name)
    data = molecules(run, [text], pl.DataFrame())
    if data.unreadable is not None:
        raise InputError(f"Nothing is predicted for it, as {fault(data.smiles, 0)}.")
    return data


def _found(run: Run, inputs: Inputs, name: object) -> tuple[Inputs, int, str | None]:
    """A molecule that has no row gets a table of its own."""
    try:
        return inputs, *find_row(inputs.given, name)
    except NewMolecule as missing:
        note(f"{missing} It is explained as a new molecule.")
    task = inputs.task.of(lone_molecule(run, name), run.encoder)
    return Inputs(task, None, task), 0, str(name).strip()


def _attended(
    run: Run,
    scope: Scope,
    known: np.ndarray | None,
    directions: torch.Tensor,
    hops: np.ndarray | None,
    optional: bool,
) -> Attended | None:
    (task, place, names, _, _), members = scope, run.model.members
    if why := members[0].shortage(task, run.memory, training=False):
        if not optional:
            raise InputError(f"{why}. Explain the node on a part of the graph around it.")
        note(f"{why}, so the attention weights are left out.")
        return None
    if (
        weights := merge([own.attribute(task, known, place, directions) for own in members], task)
    ) is None:
        return None
    order = np.argsort(-np.abs(weights.values), kind="stable")
    order = order if hops is None else order[: np.count_nonzero(weights.values)]
    places = np.where(order < task.encoded.num_nodes, order, VIRTUAL)
    real = pl.Series(np.where(places == VIRTUAL, np.nan, places), nan_to_null=True).cast(pl.Int64)
    columns = [*(own.gather(real) for own in names), pl.Series("weight", weights.values[order])]
    if hops is not None:
        columns.append(pl.Series("hops", hops).cast(pl.Int64, strict=False).gather(real))
    columns.append(pl.repeat(weights.kind, len(order), eager=True).alias("kind"))
    table = pl.DataFrame([*columns, *(detail.gather(order) for detail in weights.details)])
    return Attended(weights.kind, [*weights.meaning, *left_out(run)], table, places)
