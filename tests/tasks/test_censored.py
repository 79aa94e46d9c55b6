"""Targets with bounds among their values, and other text that must not pass for classes."""

import numpy as np
import polars as pl
import pytest
import torch

import gkat
from gkat.data import TEST, Encoder, Target
from gkat.data.preprocessing.bounds import pack, unpack
from gkat.data.summary import summarise
from gkat.report.analysis import number_errors
from gkat.tasks import objectives_of
from tests.datasets import through_json
from tests.noting import noted

EDGES = pl.DataFrame({"source": [0], "target": [1]})
MEASURED = [f"{1.7 + 1.4 * i:.1f}" for i in range(15)]
(CENSORED,) = objectives_of([Target("y", None, censored=True)])


def table(y, task=None, **columns):
    nodes = pl.DataFrame({"id": range(len(y)), "y": y, **columns})
    return gkat.read(nodes=nodes, edges=EDGES, target="y", task=task)


def fitted(y, task=None, **columns):
    data = table(y, task, **columns)
    (encoder, _), notes = noted(Encoder.fit, data, 0)
    return through_json(encoder), data, " ".join(notes)


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("cell", "value", "side"),
    [
        *[(cell, 30, 1) for cell in (">30", "> 30", ">=30", "≥30", ">>30", "30+", "over 30")],
        *[(cell, 0.1, -1) for cell in ("<0.1", "<= 0.1", "≤0.1", "less than 0.1")],
        ("<-2.5", -2.5, -1),
        (">1e7", 1e7, 1),
    ],
)
def test_a_bound_is_read_with_its_side(cell, value, side, mark):
    cells = [own.replace(".", mark) for own in [cell] * 15 + MEASURED + ["<NA>"]]
    encoder, data, notes = fitted(cells)
    values, sides = unpack(encoder.transform(data).y[:30, 0])
    assert encoder.targets[0].values(values) == pytest.approx(
        [value] * 15 + [*map(float, MEASURED)]
    )
    assert sides.tolist() == [side] * 15 + [0] * 15
    assert "in 15 of 30 labelled rows" in notes


@pytest.mark.parametrize(
    "classes",
    [["<18", "18-35", ">35"], ["1", "2", ">2"], ["<=50K", ">50K"], ["0.5", "1", "2", "4", ">4"]],
)
def test_a_few_classes_with_signs_stay_classes(classes):
    assert sorted(fitted(classes * 10)[0].targets[0].classes) == sorted(classes)


def test_the_task_overrules_either_way():
    assert len(fitted([">30"] * 15 + MEASURED, "classification")[0].targets[0].classes) == 16
    assert "Pass --task regression" in fitted(["1", "2", ">2"] * 10)[2]
    assert fitted(["1", "2", ">2"] * 10, "regression")[0].targets[0].censored


@pytest.mark.parametrize(
    "cells",
    [
        ["<LOD"] * 15 + MEASURED,
        [">30"] * 14 + MEASURED + ["failed"],
        [f"{i % 30 + 50} kg" for i in range(120)],
        ["ND", "no data"] * 100 + [str(i % 40 * 3) for i in range(200)],
    ],
    ids=["a word in half the rows", "a word beside bounds", "units", "two words"],
)
def test_numbers_with_words_or_units_are_refused_until_the_task_is_named(cells):
    with pytest.raises(gkat.InputError, match="pass --task classification"):
        fitted(cells)
    assert len(fitted(cells, "classification")[0].targets[0].classes) == len(set(cells))


@pytest.mark.parametrize(
    ("y", "noted"),
    [
        ([-999, *np.arange(29) + 0.5], True),
        ([9999, *np.arange(29) + 0.5], True),
        ([-1, 0, 1, 2] * 8, True),
        ([-1, 0, 1] * 10, False),
        ([999, *np.arange(29) * 30.5], False),
    ],
)
def test_a_number_that_may_mean_unknown_is_pointed_out(y, noted):
    assert ("If it stands for a missing one" in fitted(pl.Series(y, dtype=float))[2]) == noted


def test_rows_where_a_split_and_the_labels_do_not_meet_are_counted():
    split = ["train"] * 6 + ["val"] * 2 + ["test"] * 2 + [None] * 4
    notes = fitted([0, 1] * 4 + [None] * 2 + [0, 1] * 2, split=split)[2]
    assert "names 2 rows with no label" in notes and "leaves out 4 labelled rows" in notes


def test_a_copy_without_the_signs_is_no_input():
    encoder, _, notes = fitted([">30"] * 15 + MEASURED, value=["30"] * 15 + MEASURED)
    assert not encoder.node_columns and "copy of the target" in notes


def test_only_the_wrong_side_of_a_bound_is_an_error():
    y = pack(np.array([2.0, 2, -1, -1, 0]), np.array([1, 1, -1, -1, 0]))
    predicted, errors = np.array([5.0, 1, -4, 1, 1]), np.array([0, 1, 0, 4, 1])
    output = torch.tensor(predicted[:, None], dtype=torch.float32, requires_grad=True)
    for function in CENSORED.loss, CENSORED.squared_error:
        assert function(output, torch.tensor(y).float()).tolist() == pytest.approx(errors, abs=1e-5)
    CENSORED.loss(output, torch.tensor(y).float()).sum().backward()
    assert output.grad[:, 0].tolist() == pytest.approx([0, -2, 0, 4, 2], abs=1e-5)
    # The best constant is 0.4, whose squared errors add up to 9.2.
    wanted = {"rmse": 1.2**0.5, "mae": 0.8, "r2": 1 - 6 / 9.2, "rows": 5, "bounds": 4}
    assert CENSORED.scores(predicted, y, y) == pytest.approx(wanted)
    assert CENSORED.as_input(torch.tensor(y))[:, 1].tolist() == pytest.approx([2, 2, -1, -1, 0])
    shown = number_errors(CENSORED.target, "test", pl.Series(list("abcde")), y, predicted, 5)
    assert [residual for _, residual in shown.points] == pytest.approx([0, 1, 0, -2, -1])


def test_a_bound_that_is_met_does_not_pull_the_constant():
    y = pack(np.array([10.0, 20, 1, 1, 1]), np.array([0, 0, 1, 1, 1]))
    assert (CENSORED.constant(y), CENSORED.variance(y)) == pytest.approx((15, 10))


def test_a_model_and_the_baseline_learn_what_lies_beyond_loose_bounds():
    x = np.random.default_rng(0).uniform(10, 20, 200)
    data = table([">1" if i % 2 else f"{v:.2f}" for i, v in enumerate(x)], x=x)
    settings = {"layers": 1, "attention": 0, "dropout": 0.0, "epochs": 10, "label_inputs": True}
    model = gkat.fit(data, settings=settings | {"smoothing": 0, "structure": 0}, progress=False)
    test = Encoder.fit(data, 0)[1] == TEST
    assert np.abs(model.predict(data)["y_pred"].to_numpy() - x)[test].mean() < 1
    assert model.metrics["test"]["rmse"] < 1
    assert model.metrics["baselines"]["features"]["test"]["rmse"] < 1


def test_bounds_are_inspected_and_reported(tmp_path):
    data = table([">30"] * 15 + MEASURED)
    (target,) = summarise(data, 0)["targets"]
    assert (target["task"], target["labelled"], target["spread"]["max"]) == ("regression", 30, 30)
    gkat.fit(data, epochs=1, progress=False, out=tmp_path)
    assert "censored regression" in (tmp_path / "report.html").read_text("utf-8")
