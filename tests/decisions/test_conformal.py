"""Intervals, sets and thresholds on made-up predictions, whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from gkat import InputError
from gkat.data import Target
from gkat.models.ensemble import Forecast
from gkat.notes import collect_notes
from gkat.runs.decisions import Decisions, predicted_of
from gkat.tasks import objectives_of
from gkat.tasks.thresholds import Curve, Goal

NUMBER, FLAG = Target("y", None, 10.0, 2.0), Target("y", ["fraud", "honest"])


def numbers(rows, seed, target=NUMBER):
    """The noise grows with the first input."""
    rng = np.random.default_rng(seed)
    inputs, mean = rng.normal(size=(rows, 3)), rng.normal(size=rows)
    y = mean + 0.3 * np.exp(0.6 * inputs[:, 0]) * rng.normal(size=rows)
    forecast = Forecast([target.values(mean)], None, {})
    return predicted_of(forecast, np.full(rows, 5), inputs), y[:, None]


def classes(rows, seed, shares=(0.05, 0.95)):
    rng, width = np.random.default_rng(seed), len(shares)
    y = rng.choice(width, rows, p=shares)
    odds = np.exp(1.5 * (rng.normal(size=(rows, width)) + 1.5 * np.eye(width)[y])) * shares
    forecast = Forecast([odds / odds.sum(axis=1, keepdims=True)], None, {})
    return predicted_of(forecast, np.zeros(rows), np.zeros((rows, 0))), y[:, None].astype(float)


def fitted(target, data):
    return Decisions.fit(objectives_of([target]), *data)


@pytest.mark.parametrize("level", [0.5, 0.9])
@pytest.mark.parametrize("target", [NUMBER, NUMBER.rescaled(np.arange(50.0) ** 3, log=True)])
def test_intervals_cover_the_easy_and_the_hard_rows_alike(level, target):
    (predicted, y), decisions = numbers(6000, 1, target), fitted(target, numbers(2000, 0, target))
    low, high = (own.to_numpy() for own in decisions.asked(level).columns(predicted)[0])
    truth, hard = target.values(y[:, 0]), predicted[0].inputs[:, 0] > 0
    covered = (low <= truth) & (truth <= high)
    error = np.sqrt(level * (1 - level) * (1 / 1000 + 1 / 3000))  # of calibration and of the test
    assert [covered[own].mean() for own in (hard, ~hard)] == pytest.approx(
        [level] * 2, abs=3 * error
    )
    assert np.median((high - low)[hard]) > 1.8 * np.median((high - low)[~hard])


def test_few_validation_rows_still_cover_on_average():
    predicted, y = numbers(500, 99)
    ends = (
        fitted(NUMBER, numbers(19, seed)).asked(0.9).columns(predicted)[0] for seed in range(80)
    )
    truth = NUMBER.values(y[:, 0])
    covered = [
        ((low.to_numpy() <= truth) & (truth <= high.to_numpy())).mean() for low, high in ends
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_a_set_has_the_likeliest_class_first_and_spares_a_rare_one():
    target, shares = Target("y", ["a|b", "c", "rare"]), (0.48, 0.48, 0.04)
    predicted, y = classes(8000, 1, shares)
    (sets,) = fitted(target, classes(8000, 0, shares)).asked(0.95).columns(predicted)[0]
    sets, names = [own.replace("a\\|b", "a").split("|") for own in sets], ["a", "c", "rare"]
    covered = np.array([names[int(c)] in own for c, own in zip(y[:, 0], sets, strict=True)])
    assert 0.94 < covered.mean() < 0.97 and covered[y[:, 0] == 2].mean() > 0.91
    assert [own[0] for own in sets] == [names[c] for c in predicted[0].values.argmax(axis=1)]


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (90, "between 0 and 1"),
        ("0.9", "between 0 and 1"),
        (0.99, "needs 99 validation rows, and 'y' had 30"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(level, message):
    with pytest.raises(InputError, match=message):
        fitted(NUMBER, numbers(30, 0)).asked(level)


def test_the_curve_is_scikit_learns():
    (own,), y = classes(300, 0)
    score = own.values[:, 0].round(2)
    curve = Curve.of(y[:, 0] == 0, score)
    precision, recall, levels = precision_recall_curve(y[:, 0] == 0, score)
    assert np.allclose(
        [curve.precision, curve.recall, curve.score],
        [precision[-2::-1], recall[-2::-1], levels[::-1]],
    )


@pytest.mark.parametrize("goal", ["precision=0.8", "recall = 90%", "flagged=0.02", "F1", 0.2])
def test_a_threshold_is_the_best_that_meets_its_goal(goal):
    predicted, y = data = classes(2000, 0)
    decisions = fitted(FLAG, data).asked(threshold=goal)
    score = predicted[0].values[:, 0]
    fraud = y[:, 0] == 0
    flagged = decisions.columns(predicted)[0][0].to_numpy() == "fraud"
    precision, recall, _ = precision_recall_curve(fraud, score)
    own = fraud[flagged].mean(), flagged[fraud].mean()
    found, wanted = {
        "precision=0.8": (own[1], recall[precision >= 0.8].max()),
        "recall = 90%": (own[1], recall[recall >= 0.9].min()),
        "flagged=0.02": (flagged.sum(), 40),
        "F1": (
            2 / (1 / own[0] + 1 / own[1]),
            (2 * precision * recall / (precision + recall)).max(),
        ),
        0.2: (flagged.sum(), (score >= 0.2).sum()),
    }[goal]
    assert found == pytest.approx(wanted) and (goal != "precision=0.8" or own[0] >= 0.8)


def test_the_positive_class_is_yes_or_the_rarer_or_the_one_that_is_named():
    data = classes(500, 0)
    assert fitted(FLAG, data).positive(0) == 0
    assert fitted(replace(FLAG, classes=["0", "1"]), data).positive(0) == 1
    assert fitted(FLAG, data).asked(threshold="honest:0.9").positive(0) == 1
    three = fitted(Target("y", [*"abc"]), data := classes(500, 0, (0.3, 0.3, 0.4)))
    chosen, given = three.asked(threshold="c:0.9").columns(data[0])[0][0], data[0][0].values
    assert chosen.to_list() == ["c" if p[2] >= 0.9 else "ab"[p[:2].argmax()] for p in given]
    with pytest.raises(InputError, match=r"needs one of the classes 'a', 'b', 'c': 'c:0\.5'"):
        three.asked(threshold=0.5)


def test_a_goal_that_is_out_of_reach_is_said_to_be():
    (own,), y = classes(500, 0)
    backwards = [own._replace(values=own.values[:, ::-1])]
    with collect_notes() as notes:
        fitted(FLAG, (backwards, y)).asked(threshold="precision=0.9")
    assert "No threshold for 'y' has a precision of 0.9" in notes[0].text


@pytest.mark.parametrize(
    "text", ["1.5", "nan", "precision", "precision=90", "speed=0.5", "", "recall=0", True]
)
def test_a_malformed_threshold_is_refused(text):
    with pytest.raises(InputError, match="--threshold is a probability"):
        Goal.parse(text)
