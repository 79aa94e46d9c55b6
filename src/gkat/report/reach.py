"""How far each attention head has learned to look."""

import copy
import re
from dataclasses import dataclass, replace

import torch

from gkat.kernels import Grid, Kernel, LearnedWalk, MultiScale, ShortestPath
from gkat.kernels.catalogue import KERNELS
from gkat.kernels.label_walk import LabelWalk
from gkat.kernels.relation_walk import RelationWalk
from gkat.models.meta_paths import meta_paths
from gkat.runs.run import Run

_MOST_TABLES, _MOST_HEADS, _MOST_PATHS = 8, 16, 5
_WALKS = (
    "Each head weighs random walks by their number of steps, where 0 steps is the node itself. "
    "These weights are learned. They say where a head can look; within that, the nodes' features "
    "decide."
)
_LABELS = (
    "Each node attends to the labelled nodes that its random walks meet first, and never to its "
    "own label. Among those, each head learns which are most like it."
)
_PAIRS = (
    "Each pair attends to the nodes where random walks from its source and its target most often "
    "meet. The command gkat explain lists them, with their paths."
)
_CELLS = (
    "Each multi-scale head learns how to weigh cells of every size, from a few nodes up to the "
    "whole connected component. Within a cell, the nodes' features decide."
)
_DISTANCES = (
    "Each head learns a weight for each distance, shown as a share of its weights for all "
    "distances. It applies to every node at that distance, and the nodes' features decide the "
    "rest. A distance that the graphs lack is not trained."
)


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    heads: list[tuple[list[float], float, float]]
    """The weights of each, the mean step under them, and that mean before training."""


def reach(run: Run) -> tuple[str, list[Table]]:
    """What the tables mean, or why there are none."""
    members = run.model.members
    if run.encoder.schema.target.table == "edge" and run.settings.get("attention"):
        return _PAIRS, []
    if not (kernels := members[0].kernels()):
        return "This model has no attention, so it has no reach to learn.", []
    tables, others = [], dict[str, None]()
    for name, kernel in kernels.items():
        if isinstance(kernel, LearnedWalk | ShortestPath):
            layer = re.search(r"\.(\d+)\.", name)
            tables += _tables(f"Layer {int(layer[1]) + 1}" if layer else "All layers", kernel)
        elif isinstance(kernel, RelationWalk):
            others[_relations(kernel, run)] = None
        else:
            others[_in_words(kernel)] = None
    if not tables:
        return " ".join(others), []
    about = " ".join([*others, _WALKS if tables[0].unit == "steps" else _DISTANCES])
    if len(members) > 1:
        about += " They are those of the ensemble's first model."
    if len(tables) > _MOST_TABLES or len(tables[0].heads) > _MOST_HEADS:
        about += f" At most the last {_MOST_TABLES} tables and first {_MOST_HEADS} heads are shown."
    return about, [replace(own, heads=own.heads[:_MOST_HEADS]) for own in tables[-_MOST_TABLES:]]


def _relations(kernel: RelationWalk, run: Run) -> str:
    paths = meta_paths(kernel, run.model.members[0].starting_point().config, run.encoder)
    likeliest = "; ".join(f"{path} ({share:.0%})" for path, share in paths[:_MOST_PATHS])
    return f"Each head learns which relations to walk. The likeliest meta-paths are: {likeliest}."


def _in_words(kernel: Kernel) -> str:
    if isinstance(kernel, LabelWalk | MultiScale):
        return _LABELS if isinstance(kernel, LabelWalk) else _CELLS
    if isinstance(kernel, Grid):
        return "The grid kernel learns a weight for each offset, which is not drawn here."
    fixed = next(name for name, kind in KERNELS.items() if type(kernel) is kind)
    about = "every head has the same reach, and training does not change it"
    return f"The {fixed} kernel is fixed: {about}."


def _tables(title: str, kernel: LearnedWalk | ShortestPath) -> list[Table]:
    untrained = copy.deepcopy(kernel)
    untrained.reset_parameters()
    now, first = _weights(kernel), _weights(untrained)
    steps = torch.arange(now.shape[2], dtype=now.dtype)
    unit = "steps" if isinstance(kernel, LearnedWalk) else "distance"
    sides = [""] if len(now) == 1 else [", walks from the query", ", walks from the key"]
    tables = []
    for side, own, old in zip(sides, now, first, strict=True):
        heads = zip(own.tolist(), (own @ steps).tolist(), (old @ steps).tolist(), strict=True)
        tables.append(Table(title + side, unit, list(heads)))
    return tables


@torch.no_grad()
def _weights(kernel: LearnedWalk | ShortestPath) -> torch.Tensor:
    """[sides, heads, steps]."""
    if isinstance(kernel, LearnedWalk):
        weights = kernel.step_weights()
    else:
        within = kernel.bias[:-1]  # The last is for pairs with no path.
        weights = within[: None if kernel.radius is None else kernel.radius + 1].softmax(0)[None]
    return weights.mT.cpu().double()
