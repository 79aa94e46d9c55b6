"""`Service`: a model and a graph that stay loaded."""

from collections.abc import Iterable
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from gkat.api.warnings import telling
from gkat.data.origin import Origin
from gkat.data.preprocessing.inputs import first_columns
from gkat.errors import InputError
from gkat.io.additions import is_empty, new_edges, new_labels, new_nodes
from gkat.loaders.live import LiveGraph
from gkat.runs.decisions import predicted_of
from gkat.runs.growth import Loaded
from gkat.runs.run import NO_LABELS, Inputs, Run
from gkat.tasks import ONE_GRAPH, task_type
from gkat.training.callbacks import Callbacks


class Service:
    """A model with a graph that stays loaded, and can grow. `Model.serve` makes one.

    It keeps each stage of the model's work for every node, and scores a node from those of its
    neighbours. Threads may share it, and take turns.
    """

    def __init__(self, run: Run, inputs: Inputs, callbacks: Callbacks) -> None:
        self._run, self._callbacks, self._lock = run, callbacks, Lock()
        graph = LiveGraph.of(inputs.task, inputs.known, run.memory)
        self._take(Loaded.of(replace(graph, ready=True)))

    def predict(
        self, nodes: Any, *, interval: float | None = None, threshold: float | str | None = None
    ) -> pl.DataFrame:
        """The rows of `Model.predict` for an id, or for a list of ids in its order.

        It warns of a node that has far fewer neighbours than those of training had.
        """
        names = nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
        ids = pl.Series(list(map(str, names)), dtype=pl.String)
        with telling(self._callbacks), self._lock:
            run, loaded = self._run.asked(interval, threshold), self._loaded
            graph = loaded.graph
            places = loaded.require(ids, Origin("nodes"))
            decisions = run.decisions
            forecast = run.model.predict_at(graph, places, members=bool(decisions.level))
            task = replace(graph.task, data=loaded.some_nodes(places))
            sizes = sum((side.counts[places] for side in graph.store.sides), np.zeros(len(places)))
            if run.profile is not None:
                run.profile.note_lonely(ids.filter(targeted := task.targeted()), sizes[targeted])
            inputs = first_columns(task.encoded.x[places], task.encoded.matrix_width)
            more = decisions.columns(predicted_of(forecast, sizes, inputs))
            return task.prediction_table(*forecast[:2], more=more)

    def add(
        self, *, nodes: Any = None, edges: Any = None, features: Any = None, labels: Any = None
    ) -> None:
        """Take new nodes, edges and confirmed labels: all of them, or after an error none.

        The change is worked out for the nodes around it. Farther ones catch up at `refresh`.

        Args:
            nodes, features: As for `gkat.read`. A node that is there already gets these columns.
                Rows of a matrix alone are numbered on from the graph's nodes.
            edges: As for `gkat.read`, or a list of pairs of ids. They merge with earlier rows.
            labels: A table of ids and targets, or a dict from id to label.
        """
        nodes, edges, features, labels = (
            None if is_empty(own) else own for own in (nodes, edges, features, labels)
        )
        schema, growing = self._run.encoder.schema, nodes is not None or features is not None
        if schema.knn and (growing or edges is not None):
            raise InputError("With knn, new rows change the others' edges. Pass them to predict.")
        if labels is not None and not self._run.config.takes_labels:
            raise InputError(NO_LABELS)
        with telling(self._callbacks), self._lock:
            loaded = self._loaded
            if growing:
                loaded = loaded.with_nodes(new_nodes(nodes, features, loaded.data, schema))
            if edges is not None:
                loaded = loaded.with_edges(list(new_edges(edges, schema)))
            for own in new_labels(labels, schema):
                loaded = loaded.with_labels(*own)
            self._take(loaded)

    def refresh(self) -> None:
        """Work out every node again, which takes as long as loading did."""
        with self._lock:
            self._loaded.graph.kept.clear()
            self._take(replace(self._loaded, graph=replace(self._loaded.graph)))

    def __repr__(self) -> str:
        return f"<gkat.Service of {self._loaded.graph.store.size:,} nodes>"

    def _take(self, loaded: Loaded) -> None:
        """No prediction is to wait: asking about no node does the work for all, and asking about
        one loads the code that scores it."""
        self._loaded = loaded
        for count in (0, 1):
            self._run.model.predict_at(loaded.graph, np.arange(count))


def require_nodes(run: Run) -> None:
    if (layout := task_type(run.encoder.schema).layout) != ONE_GRAPH:
        raise InputError(f"This needs a model of one graph's nodes, and that is one of {layout}.")
