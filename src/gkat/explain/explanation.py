"""All that is found about one prediction: its effects, and the weights of its attention."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.names import expanded, require
from gkat.explain.effects.base import Measured, Scale
from gkat.explain.weights import Kind
from gkat.runs.run import Run

VIRTUAL = -1


@dataclass(frozen=True)
class Question:
    name: object
    """An id, a SMILES, or a pair of ids."""
    effects: bool
    weights: bool
    target: str | None = None
    """Whose effects are measured; by default the first's."""

    def scale(self, run: Run, targets: list[str], means: list[np.ndarray]) -> Scale:
        """Among the `targets` that are predicted. Of many classes, the predicted one counts."""
        decisions, name = run.decisions, targets[0]
        if self.target is not None:
            name = require(
                expanded([self.target], targets)[0], targets, "--target", "The prediction"
            )
        place = [own.name for own in decisions.objectives].index(name)
        objective, focus = decisions.objectives[place], decisions.positive(place)
        if focus is None and objective.target.classes:
            focus = int(means[place].argmax())
        return Scale(objective, place, focus)


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    target: str
    unit: str
    value: float
    table: pl.DataFrame
    """What `Model.effects` returns, and each row's `place`."""
    meaning: list[str]

    @staticmethod
    def of(measured: Measured, scale: Scale, targets: list[str]) -> "Effects":
        name, (value, effects, remarks) = scale.objective.name, measured
        what = f"An effect is the prediction less the one without that thing, in {scale.unit}."
        if len(targets) > 1:
            remarks = [*remarks, f"These are for {name!r}. For another target, pass --target."]
        return Effects(name, scale.unit, value, scale.table(effects, value), [what, *remarks])


@dataclass(frozen=True, eq=False, repr=False)
class Attended:
    kind: Kind
    meaning: list[str]
    table: pl.DataFrame
    """The nodes, in order of weight: what `Model.explain` returns."""
    places: np.ndarray
    """For each row of `table`, the node's number in `links`, or VIRTUAL."""
    paths: list[list[int]] = field(default_factory=list)
    """Of a pair: for each row, a shortest way between the two through that node."""

    @property
    def details(self) -> list[str]:
        """The columns that only this kind of weight has."""
        return self.table.columns[self.table.columns.index("kind") + 1 :]


@dataclass(frozen=True, eq=False, repr=False)
class Past:
    """The events before a prediction's time. Here a place is an event's, or a group's."""

    when: str
    dated: bool
    ages: np.ndarray
    """By place; infinite for what has always been there."""
    lanes: dict[str, np.ndarray]
    """The places of the example's own events, by their table."""
    further: dict[str, np.ndarray]
    """Those of the others that it attends to."""
    groups: dict[int, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    subject: str
    """A node, a graph, a molecule or a pair."""
    name: str
    """Its id."""
    prediction: pl.DataFrame
    """Its row of predictions.csv."""
    targets: list[str]
    remarks: list[str]
    effects: Effects | None
    attended: Attended | None
    """None if they were not asked for, or the model has none."""
    links: csr_array
    """[N, N] with an entry for each edge, a row for each source. Of many graphs, only this one."""
    directed: bool
    hops: np.ndarray | None
    """[N] distances from the node, infinite where no path leads. None if a graph is explained."""
    smiles: str | None = None
    """The spelling by which the atoms are numbered."""
    types: tuple[np.ndarray, list[str | None]] | None = None
    """Of the nodes, as `node_types` gives them."""
    comparable: pl.DataFrame | None = None
    """Of a node: what `Model.comparable` returns, and each row's `place`."""
    ends: dict[int, str] = field(default_factory=dict)
    """Of a pair: the ids of its source and its target, by their numbers in `links`."""
    past: Past | None = None
    """Of a prediction as of a time, in place of `links`."""

    @property
    def title(self) -> str:
        return self.name + (f" as of {self.past.when}" if self.past else "")


def left_out(run: Run) -> list[str]:
    if not (members := run.model.alone()):
        return []
    share = next(iter(members.values()))[1].mean()
    return [f"These are the network's. It has {share:.0%} of the blend, and trees have the rest."]
