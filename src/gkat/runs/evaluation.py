"""`gkat evaluate`: a run's scores on labels that it has not seen, and the inputs' drift."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gkat.data import TRAIN, VAL
from gkat.data.pairs import LINKS
from gkat.errors import InputError
from gkat.io.pairs.asked import read_pairs
from gkat.notes import note
from gkat.runs.decisions import LEVEL, predicted_of
from gkat.runs.drift import SIZES, drift_warnings
from gkat.runs.link_calibration import Calibration
from gkat.runs.link_scoring import examine
from gkat.runs.run import Inputs, Run
from gkat.runs.scoring import resampled
from gkat.tasks import Task
from gkat.tasks.bootstrap import add_intervals
from gkat.tasks.metrics import score
from gkat.tasks.pairs.exam import BASELINES, Exam
from gkat.tasks.pairs.link import NEGATIVE_SHARE
from gkat.tasks.pairs.link_parts import new_links
from gkat.words import counted


class _Scored(NamedTuple):
    scores: Any
    baselines: dict[str, Any]
    task: Task
    rows: np.ndarray


def takes_pairs(run: Run, pairs: Any) -> bool:
    """It checks the argument before the data is read."""
    if pairs is not None and run.encoder.schema.about_links and run.encoder.schema.temporal:
        raise InputError(
            "A model of the next links is evaluated on the edges that have come since its "
            "training. Pass them with --edges, beside the earlier ones, and leave out --pairs."
        )
    if (links := run.encoder.schema.target.kind == LINKS) != (pairs is not None):
        raise InputError(
            "A model of links is evaluated on the graph as it was, and --pairs FILE with the links "
            "that have come since (pairs= in Python)."
            if links
            else "--pairs needs a model that was trained with --task links."
        )
    return links


def evaluate(run: Run, inputs: Inputs, pairs: Any) -> dict[str, Any]:
    """The scores as a part of metrics.json has them, with the `baselines`' on the same rows, the
    run's own `test` scores, each input's `drift`, and `warnings`."""
    found = _of_rows(run, inputs) if pairs is None else _of_links(run, inputs, pairs)
    scores, baselines, task, rows = found
    add_intervals(scores, *baselines.values())
    if run.profile is None:
        note("An earlier release trained this run, and kept nothing by which to tell drift.")
    drift = run.profile.drift(task, rows) if run.profile else []
    drift = [own for own in drift if pairs is None or own.key != SIZES]  # Training's had non-links.
    return {
        **scores,
        "baselines": baselines,
        "test": copy.deepcopy((run.metrics or {}).get("test")),
        "drift": {own.key: own.distance for own in drift},
        "warnings": drift_warnings(drift),
    }


def _of_rows(run: Run, inputs: Inputs) -> _Scored:
    task, given = inputs.task, inputs.given
    labelled = ~np.isnan(given.y).all(axis=1) & given.targeted()
    if given.data.unreadable is not None:
        labelled &= ~given.data.unreadable
    if not labelled.any():
        raise InputError(f"No row of {given.data.row_origin.name} has a label to score.")
    used = np.isin(run.parts_in_training(given), (TRAIN, VAL))
    if not len(own := np.flatnonzero(labelled & ~used)):
        raise InputError("The model has learnt from every labelled row here. Give it newer ones.")
    if left := int((labelled & used).sum()):
        note(f"Left out {counted(left, 'labelled row')} that the model trained or validated on.")
    rows, y = own if inputs.rows is None else inputs.rows[own], given.y[own]
    forecast = run.model.predict(task, inputs.known, run.memory, members=True).take(rows)
    objectives, resamples = task.objectives, resampled(given.data, own, run.seed)
    scores = score(forecast.means, y, y, objectives, resamples)
    predicted = predicted_of(forecast, task.sizes[rows], task.own_inputs(rows))
    replace(run.decisions, level=LEVEL).assess(scores, predicted, y, resamples)
    guesses = [objective.constant(labels) for objective, labels in objectives.labelled(y)]
    guesses = [np.broadcast_to(guess, (len(y), *np.shape(guess))) for guess in guesses]
    return _Scored(scores, {"constant": score(guesses, y, y, objectives, resamples)}, task, rows)


def _of_links(run: Run, inputs: Inputs, given: Any) -> _Scored:
    task: Any = inputs.task
    nodes = read_pairs(given, task.data, run.encoder.schema, required=False)
    pairs = task.whole.places[nodes[:, (nodes >= 0).all(axis=0)]]
    held = new_links(task.graph, task.in_order(pairs), run.seed)
    if lost := nodes.shape[1] - held.links.shape[1]:
        note(f"Left out {counted(lost, 'pair')}: repeated, linked already, or of an unknown node.")
    note(
        "mrr and hits@K fall with the number of links that are scored, and recall@20 with the "
        "length of the period. Compare them with the baselines', and not with the test's."
    )
    exam, calibration = Exam.of(held, run.seed), run.calibration or Calibration()
    scores, _, answered = examine(task, run.model, exam, calibration, run.memory)
    run.decisions.assess(scores["model"], *answered)
    ours = scores["model"] | {"negative_share": NEGATIVE_SHARE}
    asked = task.asking(task.graph, held.links)
    return _Scored(ours, {name: scores[name] for name in BASELINES}, asked, np.arange(len(asked.y)))
