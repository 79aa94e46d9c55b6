"""What each column, and the graph itself, is worth: permutation importance on validation rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gkat.data import Encoded
from gkat.data.preprocessing.inputs import Input, inputs_of
from gkat.data.preprocessing.untargeted import node_types
from gkat.loaders.live import LiveGraph
from gkat.models.ensemble import Ensemble
from gkat.runs.search import measure_singly
from gkat.tasks import ONE_GRAPH
from gkat.tasks.bootstrap import Resamples, add_intervals, mean_of_defined, ratio, stated
from gkat.training.config import Config
from gkat.training.problem import Problem

_ROWS, _PASSES, _LARGEST = 1000, 24, 5_000_000  # the last in nodes and edges


def importance(model: Ensemble, config: Config, problem: Problem) -> dict[str, Any] | None:
    """By how much the validation error rises when an input is shuffled. None without validation
    rows, or if the passes over the graph would take too long."""
    task, inputs = problem.val.task, inputs_of(problem.task.encoder)
    whole = task.layout == ONE_GRAPH
    large = task.extent > _LARGEST or model.members[0].is_out_of_core(task, problem.memory)
    if len(problem.val.rows) < 2 or large or not (inputs or whole):
        return None
    trial = _Trial(model, config, problem)
    base, rises = trial.error(trial.task.encoded), dict[Input, np.ndarray]()

    def measure(sets: list[list[Input]]) -> list[float]:
        found = [trial.error(trial.shuffled(own)) - base for own in sets]
        rises.update({own[0]: rise for own, rise in zip(sets, found, strict=True) if len(own) == 1})
        return [max(float(rise[0]), 0) for rise in found]

    measure_singly([inputs], measure, _PASSES)
    columns = [
        {"name": own.name, "table": own.table, **stated({"rise": rise})}
        for own, rise in sorted(rises.items(), key=lambda pair: -pair[1][0])
    ]
    graph = stated({"rise": trial.error(trial.rewired()) - base}) if whole else None
    found = {"rows": len(trial.rows), **stated({"error": base}), "columns": columns, "graph": graph}
    add_intervals(found)
    return found | {"unranked": len(inputs) - len(columns)}


class _Trial:
    def __init__(self, model: Ensemble, config: Config, problem: Problem) -> None:
        (task, rows), self.rng = problem.val, np.random.default_rng(problem.seed)
        self.model, self.known, self.memory = model, problem.known_to(config), problem.memory
        if len(task.objectives) == 1:  # Rare classes are spared.
            rows, self.weight = task.objectives[0].sample(rows, task.y[rows, 0], _ROWS, self.rng)
        else:
            rows = np.sort(self.rng.permutation(rows)[:_ROWS])
            self.weight = np.ones(len(rows))
        self.task, self.rows = task.part_for(rows, self.known)
        self.y, self.resamples = task.y[rows], Resamples.of(len(rows), problem.seed)
        trained = task.objectives.labelled(task.y[problem.train.rows])
        self.variances = [objective.variance(labels) or 1.0 for objective, labels in trained]

    def error(self, encoded: Encoded) -> np.ndarray:
        """Its draws: the squared error over a constant guess's, in the mean over the targets."""
        task, each = self.task.with_inputs(encoded), []
        if task.layout == ONE_GRAPH:
            graph = LiveGraph.of(task, self.known, self.memory).trial()
            outputs = [own.outputs_at(graph, graph.places[self.rows]) for own in self.model.members]
        else:
            outputs = [own.outputs(task, self.known, self.memory) for own in self.model.members]
        y = torch.tensor(self.y)
        errors = task.objectives.squared_errors(torch.stack(outputs).mean(0), y).double().numpy()
        for own, labels, variance in zip(errors.T, self.y.T, self.variances, strict=True):
            sums = (self.resamples.total(self.weight * v) for v in (own, ~np.isnan(labels)))
            each.append(ratio(*sums) / variance)
        return mean_of_defined(np.stack(each))

    def shuffled(self, inputs: list[Input]) -> Encoded:
        """Each among the nodes, graphs or edges that have it."""
        data = self.task.encoded
        for own in inputs:
            rows = self.task.holders(own)
            donors = self.rng.permutation(rows)
            if own.table == "graph" and data.batch is not None:
                graphs, firsts = np.unique(data.batch, return_index=True)
                donors = self.rng.permutation(firsts)[graphs.searchsorted(data.batch)]
            data = own.copied(data, rows, donors)
        return data

    def rewired(self) -> Encoded:
        """Each node takes the place of another of its type, and keeps its inputs and its label."""
        data, types = self.task.encoded, node_types(self.task.data, self.task.encoder.untargeted)[0]
        other = np.empty(data.num_nodes, np.int64)
        other[types.argsort(kind="stable")] = np.lexsort((self.rng.random(len(types)), types))
        return replace(data, edge_index=other[data.edge_index])
