"""One prediction as a table of the nodes that it rests on."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from gkat.errors import InputError
from gkat.explain.lookup import find_row
from gkat.explain.weights import Kind, merge
from gkat.models.traits import links_of
from gkat.runs.run import Inputs, Run
from gkat.words import shown

VIRTUAL = -1


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    subject: str
    """A node, a graph, a molecule or a pair."""
    name: str
    """Its id."""
    prediction: pl.DataFrame
    """Its row of predictions.csv."""
    targets: list[str]
    kind: Kind
    meaning: list[str]
    table: pl.DataFrame
    """The nodes, in order of weight: what `Model.explain` returns."""
    places: np.ndarray
    """For each row of `table`, the node's number in `links`, or VIRTUAL."""
    links: csr_array
    """[N, N] with an entry for each edge, a row for each source. Of many graphs, only this one."""
    directed: bool
    hops: np.ndarray | None
    """[N] distances from the node, infinite where no path leads. None if a graph is explained."""
    smiles: str | None
    """The spelling by which the atoms are numbered."""
    ends: dict[int, str] = field(default_factory=dict)
    """Of a pair: the ids of its source and its target, by their numbers in `links`."""
    paths: list[list[int]] = field(default_factory=list)
    """Of a pair: for each row of `table`, a shortest way between the two through that node."""

    @property
    def details(self) -> list[str]:
        """The columns that only this kind of weight has."""
        return self.table.columns[self.table.columns.index("kind") + 1 :]


def explain(run: Run, inputs: Inputs, name: object) -> Explanation:
    if isinstance(name, tuple):
        raise InputError("The model does not predict for pairs. Name one node, with --node.")
    (whole, known, given, rows), (asked, smiles) = inputs, find_row(inputs.given, name)
    row = asked if rows is None else int(rows[asked])
    lacks = {
        own.target: own.reason() for own in run.encoder.untargeted if own.rows(whole.data)[row]
    }
    if len(lacks) == len(whole.objectives):
        raise InputError(
            f"{next(iter(lacks.values()))}, so nothing is predicted for {shown(name)}. "
            "Explain a node of a type that has the target."
        )
    task, place, names, centre, subject = whole.scope(row, smiles)
    members = run.model.members
    if why := members[0].shortage(task, run.memory, training=False):
        raise InputError(f"{why}. Explain the node on a part of the graph around it.")
    means, spreads = run.model.predict(task, known, run.memory)
    means, spreads = [m[[place]] for m in means], spreads and [s[[place]] for s in spreads]
    pairs = zip(task.objectives, means, strict=True)
    directions = torch.block_diag(
        *(own.direction(mean) * (own.name not in lacks) for own, mean in pairs)
    )
    weights = merge([member.attribute(task, known, place, directions) for member in members], task)

    links, hops = links_of(task.encoded), None
    order = np.argsort(-np.abs(weights.values), kind="stable")
    if centre is not None:
        order = order[: np.count_nonzero(weights.values)]
        hops = dijkstra(links, directed=False, indices=centre, unweighted=True)
    places = np.where(order < task.encoded.num_nodes, order, VIRTUAL)
    real = pl.Series(np.where(places == VIRTUAL, np.nan, places), nan_to_null=True).cast(pl.Int64)
    columns = [*(own.gather(real) for own in names), pl.Series("weight", weights.values[order])]
    if hops is not None:
        columns.append(pl.Series("hops", hops).cast(pl.Int64, strict=False).gather(real))
    columns.append(pl.repeat(weights.kind, len(order), eager=True).alias("kind"))
    key = given.data.keys[asked]
    return Explanation(
        subject=subject,
        name=str(smiles if key is None else key),
        prediction=given.prediction_table(means, spreads, slice(asked, asked + 1)),
        targets=[objective.name for objective in task.objectives if objective.name not in lacks],
        kind=weights.kind,
        meaning=[
            *weights.meaning,
            *left_out(run),
            *(f"{why}, so it is not predicted." for why in lacks.values()),
        ],
        table=pl.DataFrame([*columns, *(detail.gather(order) for detail in weights.details)]),
        places=places,
        links=links,
        directed=whole.data.directed,
        hops=hops,
        smiles=smiles,
    )


def left_out(run: Run) -> list[str]:
    if not (members := [own.alone() for own in run.model.members])[0]:
        return []
    share = np.mean([next(iter(own.values()))[1] for own in members])
    return [f"These are the network's. It has {share:.0%} of the blend, and trees have the rest."]
