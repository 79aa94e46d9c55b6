"""What every model family must do, and that a new one needs only its file and its entry."""

import numpy as np
import polars as pl
import pytest
import safetensors.torch

import gkat
from gkat.cli import main
from gkat.data import TEST
from gkat.io import as_dataset
from gkat.models import MODELS
from gkat.training.problem import Problem
from gkat.training.state import best_error
from tests.builders import job_of, many_graphs, one_graph
from tests.models.linear_family import LinearEstimator


@pytest.fixture(autouse=True)
def linear(monkeypatch):
    monkeypatch.setitem(MODELS, "linear", LinearEstimator)


@pytest.fixture(params=[(m, d) for m in [*MODELS, "linear"] for d in (one_graph, many_graphs)])
def job(request, linear):
    model, data = request.param
    return job_of(data(), model=model, epochs=2 if model != "linear" else None)


def train(job, member=0):
    estimator, history = job.train(job.candidates[0], member, lambda epoch: None)
    known = job.problem.known_to(estimator.config)
    return estimator, history, lambda one: one.predict(job.problem.task, known, job.problem.memory)


def test_it_predicts_each_example_and_comes_back_from_its_state(job):
    estimator, history, predict = train(job)
    (predicted,), family = predict(estimator), job.options.family
    assert predicted.shape == (len(job.problem.task.y), 2)
    np.testing.assert_allclose(predicted.sum(1), 1, rtol=1e-5)
    assert 0 < best_error(history) < 3 and history[-1].number == len(history)

    config = family.config_type.model_validate_json(estimator.config.model_dump_json())
    assert config == estimator.config and MODELS[config.model] is family
    other = family(config, job.problem.task.encoder)
    state = {name: value.clone().contiguous() for name, value in estimator.state().items()}
    other.load_state(safetensors.torch.load(safetensors.torch.save(state)))
    np.testing.assert_array_equal(predict(other)[0], predicted)


def test_the_seed_and_the_labels_outside_the_test_rows_decide_the_model(job):
    estimator, history, predict = train(job)
    task, split = job.problem.task, job.problem.split
    task.y[split == TEST] = 1 - task.y[split == TEST]
    candidates = job.options.family.candidates
    assert candidates(Problem.of(task, split)) == candidates(job.problem)
    other, again, _ = train(job)
    assert again == history
    np.testing.assert_array_equal(predict(other), predict(estimator))


def test_its_settings_and_its_search_space_are_valid(job):
    config, layout = job.candidates[0], job.problem.task.layout
    assert config.describe().startswith(config.model)
    assert config.with_settings(config.settings(layout), layout) == config
    for name, values in config.search_space().items():
        assert [getattr(job.varied(config, {name: v}), name) for v in values] == values


def test_a_new_family_trains_saves_loads_and_predicts(tmp_path):
    data, folder = as_dataset(one_graph()), tmp_path / "run"
    model = gkat.fit(data, model="linear", ensemble=2, out=folder, progress=False)
    assert (model.metrics["test"]["accuracy"], model.settings) == (1, {"ridge": 0.1})
    loaded = gkat.load(folder)
    assert loaded.predict(data).write_csv() == (folder / "predictions.csv").read_text()
    assert loaded.predict(one_graph(20))["y_pred"].to_list() == [0, 1] * 10
    assert "<b>linear.</b>" in (folder / "report.html").read_text("utf-8")
    for unsupported in (lambda: loaded.embed(data), lambda: loaded.explain(data, 0)):
        with pytest.raises(gkat.InputError, match="The linear model"):
            unsupported()
    for options in {"epochs": 3}, {"kernel": "tree"}, {"settings": {"ridge": -1}}:
        with pytest.raises(gkat.InputError, match=r"epochs applies only|no kernel|at least 0"):
            gkat.fit(data, model="linear", progress=False, **options)


def test_a_new_family_is_tuned_from_the_command_line(tmp_path, monkeypatch):
    pytest.importorskip("optuna")
    monkeypatch.chdir(tmp_path)
    size = np.linspace(0, 1, 40)
    pl.DataFrame({"id": range(40), "size": size, "y": size**1.1}).write_csv("nodes.csv")
    pl.DataFrame({"source": [0], "target": [1]}).write_csv("edges.csv")
    tables = ["--nodes", "nodes.csv", "--edges", "edges.csv"]
    with pytest.raises(SystemExit, match="0"):
        main(["tune", *tables, "--target", "y", "--model", "linear", "--out", "run"])
    assert sorted(pl.read_csv("run/trials.csv")["ridge"]) == [0.01, 0.1, 100]
    assert gkat.load("run").metrics["test"]["r2"] > 0.99
