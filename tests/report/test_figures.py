"""The report's parts on inputs that no small training run gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from gkat.data import Target
from gkat.report import charts
from gkat.report.analysis import class_errors, number_errors
from gkat.report.scores import verdict


def metrics(**parts):
    """Each part is a target's RMSE for the model and for the baseline, or a list of such."""

    def scores(part, who):
        if part not in parts:
            return None
        pairs = np.reshape(parts[part], (-1, 2)).tolist()
        each = {
            f"t{i}": {
                "rmse": pair[who],
                "difference": {"rmse": [pair[0] - pair[1] + off for off in (-0.1, 0.1)]},
            }
            for i, pair in enumerate(pairs)
        }
        return {"rows": 500, "rmse": pairs[0][who], "targets": each}

    model, rival = ({part: scores(part, who) for part in ("val", "test")} for who in (0, 1))
    return model | {"baselines": {"constant": rival}}


@pytest.mark.parametrize(
    ("parts", "tone", "said"),
    [
        ({"test": (1, 2)}, "good", "500 test rows, the model's RMSE is 1.000, against 2.000"),
        ({"test": (2, 1), "val": (1, 2)}, "bad", "validation rows it is the other way round"),
        ({"test": (1, 1.09)}, "even", "not clearly better"),
        ({"val": (1, 2)}, "good", "There is no test score"),
        ({"test": [(1, 2), (2, 1), (1, 1)]}, "even", "1 of 3 targets"),
        ({}, "even", "has not been tested"),
    ],
)
def test_the_first_statement(parts, tone, said):
    found = verdict(metrics(**parts))
    assert found.tone == tone
    assert said in " ".join([found.headline, *found.sentences])


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=3))
@example([1e9, 1e9 + 5])
@example([0.0])
def test_an_axis_holds_its_values_and_its_labels_are_true(values):
    axis = charts.axis("x", values)
    assert all(0 <= axis(value) <= 1 for value in values)
    assert 2 <= len(axis.values) <= 9
    step = axis.values[1] - axis.values[0]
    labelled = [float(label.replace(",", "")) for label in axis.labels]
    assert labelled == pytest.approx(axis.values, rel=0, abs=step / 100)


def test_a_long_steep_curve_is_thinned_and_keeps_its_epoch():
    member = {"epochs": 5000, "best_epoch": 4321, "history": {"loss": 1 / np.arange(1, 5001)}}
    chart = charts.learning_curve([member], "loss", "loss")
    vertices = chart.lines[0][1].split()
    assert len(vertices) <= 301
    assert "{:g},{:g}".format(*chart.dots[0][:2]) in vertices
    assert chart.y.labels == ["0.0001", "0.001", "0.01", "0.1", "1"]


def test_200_classes_and_many_rows_come_down_to_a_few_figures():
    rng = np.random.default_rng(0)
    truth, scores = rng.zipf(1.5, 5000) % 200, rng.dirichlet(np.ones(200), 5000)
    ids, chosen = pl.Series(range(5000)), scores.argmax(axis=1)
    errors = class_errors(Target("y", list(range(200))), "test", ids, truth.astype(float), scores)
    whole, shown = confusion_matrix(truth, chosen, labels=range(200)), [*map(int, errors.classes)]
    assert (len(shown), errors.hidden) == (20, 180)
    assert whole.sum(axis=1)[shown].min() >= np.delete(whole.sum(axis=1), shown).max()
    assert np.array_equal(np.array(errors.confusion)[:, :20], whole[np.ix_(shown, shown)])
    assert np.array_equal(np.sum(errors.confusion, axis=1), whole.sum(axis=1)[shown])
    true, predicted, rows = errors.mistakes[0]
    assert rows == whole[int(true), int(predicted)] == (whole - np.diag(whole.diagonal())).max()

    values, guesses = rng.normal(size=(2, 5000))
    errors = number_errors(Target("y", None), "test", ids, values, guesses, 500)
    assert len(errors.points) <= 510
    assert max(abs(miss) for _, miss in errors.points) == abs(values - guesses).max()
    tenths = values[guesses.argsort()].reshape(10, -1).mean(axis=1)
    assert [own.observed for own in errors.bins] == pytest.approx(tenths)
