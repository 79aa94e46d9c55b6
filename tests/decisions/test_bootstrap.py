"""The bootstrap, against scoring each resample's rows one by one."""

import numpy as np
import pytest

from gkat.data import TEST, Target
from gkat.data.preprocessing.bounds import pack
from gkat.tasks import objectives_of
from gkat.tasks.bootstrap import DRAWS, Ranking, Resamples, add_intervals, interval
from gkat.tasks.classification import areas
from gkat.tasks.metrics import evaluate
from gkat.tasks.thresholds import precision_at

TARGETS = [Target("two", [0, 1]), Target("four", [*"abcd"]), Target("number", None, 3.0, 2.0)]


def drawn(target, rng, rows=60):
    if target.classes is None:
        y = rng.normal(size=rows)
        sides = rng.integers(-1, 2, rows) * target.censored
        return target.values(y + rng.normal(size=rows)), pack(y, sides)
    y, width = rng.integers(len(target.classes), size=rows), len(target.classes)
    weights = rng.integers(1, 4, (rows, width)) + np.eye(width)[y]  # with ties
    return weights / weights.sum(axis=1, keepdims=True), y.astype(float)


def rows_of(resamples, number):
    return np.arange(len(resamples.block)).repeat(
        resamples.counts[resamples.block, number].astype(int)
    )


@pytest.mark.parametrize(
    "target", [*TARGETS, Target("bounded", None, censored=True)], ids=lambda t: t.name
)
@pytest.mark.parametrize("grouped", [False, True])
def test_each_draw_is_the_score_of_its_resample(target, grouped):
    (objective,), rng = objectives_of([target]), np.random.default_rng(0)
    predicted, y = drawn(target, rng)
    resamples = Resamples.of(60, 0, np.arange(60) // 2 if grouped else None)
    draws = objective.resampled(predicted, y, y, resamples)
    assert set(draws) == set(objective.metrics)
    for number in range(6):
        rows = rows_of(resamples, number)
        scores = objective.scores(predicted[rows], y[rows], y)
        for name in set(draws) - ({"r2"} if target.censored and number else set()):
            assert draws[name][number] == pytest.approx(scores[name]), name
        assert (
            not grouped
            or (np.bincount(rows, None, 60)[::2] == np.bincount(rows, None, 60)[1::2]).all()
        )


def test_precision_at_k_is_that_of_each_resample():
    rng, resamples = np.random.default_rng(0), Resamples.of(100, 0)
    score, positive = rng.random(100), rng.random(100) < 0.4
    draws = precision_at(positive, score, resamples)
    assert list(draws) == ["10", "20", "50"]
    for number in range(5):
        rows = rows_of(resamples, number)
        assert draws["20"][number] == pytest.approx(
            positive[rows[np.argsort(-score[rows])[:20]]].mean()
        )


def test_merged_bands_and_blocks_of_many_rows_stay_close():
    rng, rows = np.random.default_rng(0), 20_000
    positive, resamples = rng.random(rows) < 0.3, Resamples.of(rows, 0)
    score = rng.normal(size=rows) + positive
    ranking = Ranking.of(positive, score, resamples)
    assert len(ranking.above) < 1001 and len(resamples.counts) < rows
    exact = np.array(
        [areas(positive[r], score[r]) for r in (rows_of(resamples, n) for n in range(5))]
    )
    found = np.column_stack([ranking.auc(), ranking.average_precision()])[:5]
    assert np.allclose(found - found[0], exact - exact[0], atol=2e-4)
    low, high = interval(score.mean(), resamples.mean(score))
    assert high - low == pytest.approx(2 * 1.96 * score.std() / rows**0.5, rel=0.15)


def test_intervals_hold_the_true_score_about_as_often_as_they_say():
    rng, held = np.random.default_rng(0), []
    for seed in range(200):
        right = rng.random(100) < 0.7
        low, high = interval(right.mean(), Resamples.of(100, seed).mean(right))
        held.append(low <= 0.7 <= high)
    assert 0.9 < np.mean(held) < 0.99


def test_a_paired_difference_is_clear_where_the_intervals_overlap():
    rng = np.random.default_rng(0)
    objectives = objectives_of([Target("n", None), Target("none", None)])
    y = np.column_stack([rng.normal(size=80), np.full(80, np.nan)])
    given = y, np.full(80, TEST), objectives, {"test": Resamples.of(80, 0)}
    errors = rng.normal(size=80)
    ours, theirs = (evaluate([y[:, 0] + f * errors] * 2, *given)["test"] for f in (1, 1.05))
    add_intervals(ours, theirs)
    own, other = ours["targets"]["n"], theirs["targets"]["n"]
    assert own["intervals"]["rmse"][1] > other["intervals"]["rmse"][0]
    assert (
        other["difference"]["rmse"][0]
        < own["rmse"] - other["rmse"]
        < other["difference"]["rmse"][1]
        < 0
    )
    assert DRAWS not in ours and ours["intervals"]["r2"] == own["intervals"]["r2"]
