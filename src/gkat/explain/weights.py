"""The weights of an explanation: what a run's models attribute, merged and put into words."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
import torch

from gkat.models.attribution import Attention, Attribution, Influence, Propagation
from gkat.tasks import Task
from gkat.words import counted

Kind = Literal["attention", "smoothing", "influence", "walks"]
_NO_ATTENTION = "This model has no attention."
_QUERIES = {
    "node": "The attention that this node gives to each node",
    "labels": "The attention that this node gives to each labelled node",
    "pair": "The attention that this pair gives to the nodes that both reach",
    "events": "The attention that this prediction gives to the events that its walks reach",
    "all nodes": "The share of all the {0}s' attention that each {0} receives",
    "virtual node": "The attention that the virtual node, which is read out, gives to each {0}",
}


@dataclass(frozen=True, eq=False)
class Weights:
    kind: Kind
    values: np.ndarray
    """One for each node, and last for a virtual node."""
    details: list[pl.Series]
    """More about each: its weight in every head, say."""
    meaning: list[str]
    """What they are, a sentence each."""


def merge(members: list[Attribution | None], task: Task) -> Weights | None:
    if members[0] is None:
        return None
    mergers: Any = {Attention: _attention, Propagation: _propagation, Influence: _influence}
    return mergers[type(members[0])](members, task)


def _attention(members: list[Attention], task: Task) -> Weights:
    (first, query, propagated), heads = members[0], []
    for number, member in enumerate(members, 1):
        for layer, weights in member.by_layer.items():
            prefix = f"model_{number}_" if len(members) > 1 else ""
            prefix += f"layer_{layer}_" if len(first) > 1 else ""
            columns = enumerate(weights.cpu().numpy().T, 1)
            heads += [pl.Series(f"{prefix}head_{head}", column) for head, column in columns]
    values = pl.DataFrame(heads).cast(pl.Float64).mean_horizontal().to_numpy()

    if query == "walks":
        what = "These are the shares of the nodes where random walks from the two most often meet."
        return Weights("walks", values, [], [f"{_NO_ATTENTION} {what}"])
    what = _QUERIES[query].format("atom" if task.encoder.schema.molecules else "node")
    where = "the label attention alone" if query == "labels" else f"layer {min(first)}"
    if len(first) > 1:
        where = f"layers {min(first)} {'and' if len(first) == 2 else 'to'} {max(first)}"
    where = "" if query == "pair" else f" in {where}"
    where += f", in {len(members)} models" if len(members) > 1 else ""
    meaning = [f"{what}: the mean of {counted(weights.shape[1], 'head')}{where}."]
    if query == "labels":
        meaning.append("Its weight on itself stays with its own inputs: its label is never read.")
    if query == "events":
        meaning.append("A node's weight on itself stays with its own inputs.")
    if (values < 0).any():
        meaning.append("The kernel is signed: the weights sum to 1 in absolute value.")
    if propagated:
        meaning.append("The outputs are then propagated over the graph, which these leave out.")
    meaning.append("Attention is one path through the model, and no proof of cause.")
    return Weights("attention", values, heads, meaning)


def _propagation(members: list[Propagation], task: Task) -> Weights:
    decoded = zip(*(task.objectives.decode(member.outputs) for member in members), strict=True)
    details = [
        objective.columns(np.mean(each, axis=0))[0].alias(f"{objective.name}_unsmoothed")
        for objective, each in zip(task.objectives, decoded, strict=True)
    ]
    each = zip(task.objectives, details, strict=True)
    details = [task.where_targeted(objective.name, [column])[0] for objective, column in each]
    rounds = members[0].rounds
    meaning = [f"{_NO_ATTENTION} Its output is a weighted sum of the nodes' unsmoothed outputs."]
    if members[0].learned:
        meaning.append(
            f"These are the weights, from walks of up to {counted(rounds, 'step')} along the "
            "relations that it has learned to follow."
        )
    else:
        meaning += [
            f"These are the exact weights, from {counted(rounds, 'round')} of "
            "personalised PageRank.",
            "They follow from the edges alone, and need not sum to 1.",
        ]
    weights = torch.stack([member.weights.cpu().double() for member in members]).mean(0)
    return Weights("smoothing", weights.numpy(), details, meaning)


def _influence(members: list[Influence], task: Task) -> Weights:
    objectives = task.objectives
    each = torch.stack([member.values for member in members]).mean(0).cpu().double().numpy()
    total = np.abs(each).sum(axis=0)
    each /= np.where(total > 0, total, 1)
    what = "These are shares of gradient times input: a local estimate, and no proof."
    if len(objectives) == 1:
        meaning = [f"{_NO_ATTENTION} {what}", objectives[0].sign_meaning]
        return Weights("influence", each[:, 0], [], meaning)
    details = [pl.Series(f"{own.name}_influence", each[:, i]) for i, own in enumerate(objectives)]
    meaning = [f"{_NO_ATTENTION} {what}", f"Each is the mean size over the {len(details)} targets."]
    return Weights("influence", np.abs(each).mean(axis=1), details, meaning)
