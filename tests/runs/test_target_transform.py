"""Validation chooses the scale of a heavy-tailed target."""

import numpy as np
import polars as pl
import pytest

import gkat
from gkat.data import TEST, Encoder
from gkat.training.trainer import Trainer
from tests.stored.case import counting_steps

RNG = np.random.default_rng(0)
SIZE = 600
HIGH = RNG.random(SIZE) < 0.2
X = RNG.normal(size=SIZE)
# A quarter of the high region is mountains. Its mean is far above its typical value.
ALTITUDE = RNG.uniform(0, 200, SIZE) + HIGH * (np.arange(SIZE) % 4 == 0) * 14_000
SPLIT = np.repeat(["train", "val", "test"], 200)
# A few training rows have a wild error, which a linear scale takes at its word.
PRICE = 10 + X + (np.arange(SIZE) < 4) * 5000
SMALL = {"layers": 0, "attention": 0, "smoothing": 0, "structure": 0, "label_inputs": False}
SMALL |= {"dropout": 0.0, "weight_decay": 0.0, "consistency": 0.0, "epochs": 6, "patience": 6}
SMALL |= {"input_dropout": 0.0, "channels": 32}  # so that there is one candidate


def data_of(*targets):
    columns = {"high": HIGH, "x": X, "altitude": ALTITUDE, "price": PRICE, "plain": X + HIGH}
    nodes = pl.DataFrame({"id": range(SIZE), "split": SPLIT, **columns})
    nodes = nodes.select("id", "split", "high", "x", *targets)
    edges = pl.DataFrame({"source": [0], "target": [1]})
    return gkat.read(nodes=nodes, edges=edges, target=targets)


def fit(data, settings=None, **options):
    return gkat.fit(data, settings=SMALL | (settings or {}), progress=False, **options)


@pytest.mark.parametrize(
    ("target", "chosen", "other"), [("altitude", "linear", "log"), ("price", "log", "linear")]
)
def test_the_scale_with_the_lower_validation_error_is_chosen(target, chosen, other, tmp_path):
    data = data_of(target)
    model = fit(data, out=tmp_path)
    same, worse = (fit(data, {"target_transform": name}) for name in (chosen, other))
    assert model.settings["target_transform"] == chosen
    assert model.metrics["val"] == same.metrics["val"]
    assert model.metrics["val"]["rmse"] < worse.metrics["val"]["rmse"]
    assert any(f"is learnt on a {chosen}" in note for note in model.metrics["notes"])
    assert gkat.load(tmp_path).predict(data).equals(same.predict(data))
    assert (tmp_path / "report.html").exists()


def test_altitudes_are_not_predicted_too_low():
    data = data_of("altitude")
    rows = Encoder.fit(data, 0)[1] != TEST
    chosen, log = (
        fit(data, settings).predict(data)["altitude_pred"].filter(rows).mean()
        for settings in ({}, {"target_transform": "log"})
    )
    assert chosen == pytest.approx(ALTITUDE[rows].mean(), rel=0.2)
    assert log < 0.7 * ALTITUDE[rows].mean()


def test_an_ordinary_target_is_trained_once_and_can_be_given_a_logarithm():
    with counting_steps() as steps:
        assert "target_transform" not in fit(data_of("plain")).settings
    assert len(steps) == 6 * 5
    assert fit(data_of("plain"), {"target_transform": "log"})._run.encoder.targets[0].tail


def test_each_target_gets_its_own_scale_and_a_stopped_ensemble_resumes(tmp_path, monkeypatch):
    data, learn, epochs = data_of("altitude", "plain", "price"), Trainer.learn, []
    whole = fit(data, ensemble=2)
    assert whole.settings["target_transform"] == "linear,linear,log"

    def stopping(self, epoch):
        epochs.append(epoch)
        if len(epochs) in (9, 22):  # in the linear trial, and in the ensemble
            raise KeyboardInterrupt
        return learn(self, epoch)

    monkeypatch.setattr(Trainer, "learn", stopping)
    for tails in [True, False, True], [False, False, True]:
        with pytest.raises(KeyboardInterrupt):
            fit(data, ensemble=2, out=tmp_path, resume=True)
        assert [bool(t.tail) for t in gkat.load(tmp_path)._run.encoder.targets] == tails
    with pytest.raises(gkat.InputError, match="target_transform"):
        fit(data, {"target_transform": "log"}, ensemble=2, out=tmp_path, resume=True)
    assert fit(data, ensemble=2, out=tmp_path, resume=True).metrics == whole.metrics
    assert len(epochs) == 4 * 6 + 2


def test_tuning_keeps_the_choice_and_resumes(tmp_path):
    pytest.importorskip("optuna")
    data = data_of("altitude")
    for trials in 1, 2:
        options = {"trials": trials, "out": tmp_path, "resume": True, "progress": False}
        tuned = gkat.tune(data, settings=SMALL, **options)
    assert tuned.settings["target_transform"] == "linear"
    assert fit(data, tuned.settings).metrics["test"] == tuned.metrics["test"]


def test_without_validation_rows_the_scale_is_linear():
    # Each row is a class of its own, so none can be spared.
    nodes = pl.DataFrame({"id": range(20), "y": [*np.arange(19) + 0.5, 1e5]})
    nodes = nodes.with_columns(kind=pl.format("k{}", "id"))
    edges = pl.DataFrame({"source": [0], "target": [1]})
    model = fit(gkat.read(nodes=nodes, edges=edges, target=["y", "kind"]))
    assert (model.metrics["val"], model.settings["target_transform"]) == (None, "linear")


@pytest.mark.parametrize(
    ("target", "value", "message"),
    [("plain", None, "log or linear"), ("plain", "log,log", "2 words"), ("high", "log", "numeric")],
)
def test_a_transform_that_cannot_apply_is_refused(target, value, message):
    nodes = pl.DataFrame({"id": range(SIZE), "plain": X, "high": HIGH})
    data = gkat.read(nodes=nodes, edges=pl.DataFrame({"source": [0], "target": [1]}), target=target)
    with pytest.raises(gkat.InputError, match=message):
        fit(data, {"target_transform": value})
