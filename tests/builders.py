"""Tasks, problems and jobs for tests of the parts below `gkat.api`."""

from types import SimpleNamespace

import networkx as nx
import numpy as np

from gkat.data import Encoded
from gkat.io import as_dataset
from gkat.loaders.memory import Memory
from gkat.models.neural import NeuralConfig, NeuralEstimator
from gkat.runs.job import prepare
from gkat.runs.options import Options
from gkat.tasks import TASKS
from gkat.training.callbacks import Callbacks
from gkat.training.device import CPU, seeded
from gkat.training.distributed import ALONE
from gkat.training.problem import Problem


def encoded(x, y, **given):
    """Without edges, unless they are given."""
    parts = {"edge_index": np.zeros((2, 0), np.int64)}
    parts |= {"edge_weight": None, "edge_attr": None, "batch": None} | given
    y = np.asarray(y, np.float64).reshape(len(y), -1)
    return Encoded(x=x, y=y, num_nodes=x.shape[0], num_rows=len(y), **parts)


def task_of(data, targets):
    """A task on encoded arrays, with no table behind them."""
    level = "node" if data.batch is None else "graph"
    schema = SimpleNamespace(target=SimpleNamespace(level=level), directed=False)
    width = 0 if data.edge_attr is None else data.edge_attr.shape[1]
    encoder = SimpleNamespace(
        targets=targets, schema=schema, node_width=data.x.shape[1], edge_width=width
    )
    encoder.node_columns = encoder.edge_columns = encoder.untargeted = ()
    table = SimpleNamespace(as_of=lambda rows: table)
    return TASKS[level](table, encoder, data)


def job_of(data, group=ALONE, **options):
    return prepare(as_dataset(data), Options(**options), CPU, Memory.of(), group, Callbacks())


def train_network(build, task, split, on_epoch=None, config=NeuralConfig, **fields):
    """Any module through the trainer. Gives its estimator and its history."""

    class Given(NeuralEstimator):
        candidates = None

        def build(self, encoder, **shared):
            return build()

    with seeded(0, CPU):
        estimator = Given(config(model="given", kernel="adjacency", **fields), task.encoder)
        watch = on_epoch or (lambda _: None)
        return estimator, estimator.fit(Problem.of(task, split), lambda _: watch(estimator.network))


def one_graph(size=60):
    """Directed and weighted, with an edge feature. A node's `size` gives away its class."""
    graph = nx.gnp_random_graph(size, 5 / size, seed=0, directed=True)
    for node, values in graph.nodes(data=True):
        values |= {"y": node % 2, "size": node % 2 + 0.01 * node}
    for a, b, values in graph.edges(data=True):
        values |= {"weight": 1.0 + a % 3, "amount": a / (b + 1)}
    return graph


def many_graphs(number=30):
    """A graph's density gives away its class."""
    made = [nx.gnp_random_graph(7, 0.2 + i % 2 * 0.6, seed=i) for i in range(number)]
    for i, graph in enumerate(made):
        graph.graph["y"] = i % 2
    return made
