"""What every loader must do. A new one is one line in LOADERS."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gkat.loaders.batch import Batch, Shard
from gkat.training.device import CPU, seeded
from tests.builders import job_of, many_graphs, one_graph

NODES = {"layers": 2, "attention": 1, "smoothing": 0, "passes": 1, "label_inputs": False}
LOADERS = {
    "full": (one_graph, NODES),
    "graphs": (many_graphs, {"batch_size": 5}),
    "neighbor": (one_graph, NODES | {"batch_nodes": 7, "fanout": 2}),
}


def made(name, shard=Shard(), **more):  # noqa: B008
    data, settings = LOADERS[name]
    job = job_of(data(), settings=settings | more)
    with seeded(0, CPU):
        estimator = job.options.family(job.candidates[0], job.problem.task.encoder)
        loader = estimator.loader(replace(job.problem, group=shard))
        return job.problem, estimator.network.eval(), loader, list(loader.epoch(0))


def rows_of(batches):
    return sorted(row for batch in batches for row in batch.rows)


@pytest.mark.parametrize("name", LOADERS)
def test_an_epoch_and_a_validation_cover_their_rows_once(name):
    problem, _, loader, steps = made(name)
    assert rows_of(step.batch for step in steps) == problem.train.rows.tolist()
    assert sum(step.progress for step in steps) == loader.epoch_rows
    assert rows_of(loader.validation()) == loader.val.rows.tolist() == problem.val.rows.tolist()


@pytest.mark.parametrize("name", LOADERS)
def test_a_batch_gives_an_output_and_a_label_for_each_of_its_rows(name):
    problem, network, loader, steps = made(name)
    for batch in [*(step.batch for step in steps), *loader.validation()]:
        assert type(batch) is Batch
        assert batch.picked(network(*batch.inputs)).shape == (len(batch.rows), 2)
        assert batch.y.tolist() == problem.task.y[batch.rows].tolist()
    typical = loader.typical()
    network.fit_scales(typical.x, typical.graph, typical.edge_attr)
    assert network.embedding.mean.any()


@pytest.mark.parametrize("name", LOADERS)
def test_the_seed_fixes_the_steps_and_validation_never_varies(name):
    (_, network, loader, steps), (*_, again) = made(name), made(name)
    runs = [[s.batch for s in steps], [s.batch for s in again]]
    for first, second in runs, (loader.validation(), loader.validation()):
        for one, other in zip(first, second, strict=True):
            assert torch.equal(
                one.picked(network(*one.inputs)), other.picked(network(*other.inputs))
            )


@pytest.mark.parametrize("name", LOADERS)
def test_processes_divide_each_step_and_the_validation(name):
    (problem, _, first, steps), (*_, second, others) = (made(name, Shard(i, 2)) for i in range(2))
    for one, other in zip(steps, others, strict=True):
        assert rows_of([one.batch, other.batch]) == sorted(one.rows) == sorted(other.rows)
    assert rows_of([*first.validation(), *second.validation()]) == problem.val.rows.tolist()


@pytest.mark.parametrize("name", ["full", "neighbor"])
def test_a_step_shows_other_labels_than_those_it_asks_for(name):
    for step in made(name, label_inputs=True, passes=3)[3]:
        batch = step.batch
        shown = batch.graph.labels if batch.labels is None else batch.labels
        asked = np.arange(len(batch.rows)) if batch.pick is None else batch.pick
        assert shown[:, :2].any() and not shown[asked, :2].any()
