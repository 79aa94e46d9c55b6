"""The weights of an explanation: of the kind that the model has, over all its networks."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gkat.data import Encoded, Target
from gkat.training import attribution
from gkat.training.console import count
from gkat.training.objective import decode
from gkat.training.prediction import one_row
from gkat.training.run import Run

Kind = Literal["attention", "smoothing", "influence"]
_NO_ATTENTION = "This model has no attention."


@dataclass(frozen=True, eq=False)
class Weights:
    kind: Kind
    values: np.ndarray
    """One for each node, and last for Graphormer's virtual node."""
    details: list[pl.Series]
    """More about each: its weight in every head, say."""
    meaning: list[str]
    """What they are, a sentence each."""


def weigh(
    run: Run, data: Encoded, known: np.ndarray | None, row: int, predicted: Sequence[np.ndarray]
) -> Weights:
    """`predicted` holds the row's prediction for each target."""
    targets, recipe = run.encoder.targets, run.recipe
    with torch.inference_mode(False):
        given = one_row(run.networks[0], data, targets, known, row)
        networks: list[Any] = [copy.deepcopy(n).eval().requires_grad_(False) for n in run.networks]
        if recipe.attends:
            return _attention(run, [attribution.attention_by_layer(n, *given) for n in networks])
        if recipe.smoothing and not recipe.layers:
            return _smoothing(run, [attribution.smoothing_weights(n, *given) for n in networks])
        directions = _directions(targets, predicted)
        return _influence(run, [attribution.influences(n, *given, directions) for n in networks])


def _attention(run: Run, members: list[dict[int, Tensor]]) -> Weights:
    layers, heads = list(members[0]), []
    for member, by_layer in enumerate(members, 1):
        for layer, weights in by_layer.items():
            prefix = f"model_{member}_" * (len(members) > 1) + f"layer_{layer}_" * (len(layers) > 1)
            columns = enumerate(weights.cpu().numpy().T, 1)
            heads += [pl.Series(f"{prefix}head_{head}", column) for head, column in columns]
    values = pl.DataFrame(heads).cast(pl.Float64).mean_horizontal().to_numpy()

    what = "The attention that this node gives to each node"
    if run.encoder.schema.target.level == "graph":
        noun = "atom" if run.encoder.schema.molecules else "node"
        what = f"The share of all the {noun}s' attention that each {noun} receives"
        if run.recipe.model == "graphormer":
            what = f"The attention that the virtual node, which is read out, gives to each {noun}"
    where = f"layers {layers[0]} {'and' if len(layers) == 2 else 'to'} {layers[-1]}"
    where = where if len(layers) > 1 else f"layer {layers[0]}"
    models = f", in {len(members)} models" * (len(members) > 1)
    meaning = [f"{what}: the mean of {count(run.recipe.heads, 'head')} in {where}{models}."]
    if (values < 0).any():
        meaning.append("The kernel is signed: the weights sum to 1 in absolute value.")
    if run.recipe.smoothing:
        meaning.append("The outputs are then smoothed over the graph, which these leave out.")
    meaning.append("Attention is one path through the model, and no proof of cause.")
    return Weights("attention", values, heads, meaning)


def _smoothing(run: Run, members: list[tuple[Tensor, Tensor]]) -> Weights:
    targets, details = run.encoder.targets, []
    decoded = zip(*(decode(outputs, targets) for _, outputs in members), strict=True)
    for target, each in zip(targets, decoded, strict=True):
        own = np.mean(each, axis=0)
        column = pl.Series(target.classes).gather(own.argmax(1)) if target.classes else own
        details.append(pl.Series(f"{target.name}_unsmoothed", column))
    meaning = [
        f"{_NO_ATTENTION} Its output is a weighted sum of the nodes' unsmoothed outputs.",
        f"These are the exact weights, from {count(run.recipe.smoothing, 'round')} of "
        "personalised PageRank.",
        "They follow from the edges alone, and need not sum to 1.",
    ]
    return Weights("smoothing", members[0][0].cpu().double().numpy(), details, meaning)


def _influence(run: Run, members: list[Tensor]) -> Weights:
    targets = run.encoder.targets
    each = torch.stack(members).mean(0).cpu().double().numpy()
    total = np.abs(each).sum(axis=0)
    each /= np.where(total > 0, total, 1)
    meaning = [
        f"{_NO_ATTENTION} These are shares of gradient times input: a local estimate, and no proof."
    ]
    if len(targets) > 1:
        details = [pl.Series(f"{t.name}_influence", each[:, i]) for i, t in enumerate(targets)]
        meaning.append(f"Each is the mean size over the {len(targets)} targets.")
        return Weights("influence", np.abs(each).mean(axis=1), details, meaning)
    meaning.append(
        "A positive one speaks for the predicted class, and a negative one against it."
        if targets[0].classes
        else "A positive one raises the predicted number, and a negative one lowers it."
    )
    return Weights("influence", each[:, 0], [], meaning)


def _directions(targets: Sequence[Target], predicted: Sequence[np.ndarray]) -> list[Tensor]:
    """For each target, what to follow in the output: the number, or the predicted class's lead
    over the mean logit."""
    blocks = [
        torch.ones(1)
        if target.classes is None
        else torch.arange(own.size).eq(int(own.argmax())).float() - 1 / own.size
        for target, own in zip(targets, predicted, strict=True)
    ]
    return list(torch.block_diag(*blocks))
