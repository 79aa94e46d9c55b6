import pytest

from gkat import InputError
from gkat.runs.trials import Budget, Trial, best_trial, propose, should_prune


def search(space, error, seed, most):
    pytest.importorskip("optuna")
    trials = []
    while len(trials) < most and (settings := propose(space, trials, seed)):
        trials.append(Trial(settings, "complete", [error(settings)], 0.0))
    return [tuple(trial.settings.values()) for trial in trials]


def test_every_combination_is_tried_once_in_an_order_that_the_seed_sets():
    space = {"layers": [1, 2, 3], "lr": [0.1, 0.2], "label_inputs": [False, True]}
    first, again, other = (search(space, lambda s: s["lr"], seed, 20) for seed in (0, 0, 1))
    assert len(first) == len(set(first)) == 12
    assert first == again != other


def test_the_search_moves_towards_low_errors():
    tried = search({name: [0, 1] for name in "abcdefghij"}, lambda s: sum(s.values()), 0, 25)
    assert sum(map(sum, tried[-10:])) / 10 < 4  # Drawing blindly gives 5.


def test_only_a_complete_trial_wins():
    states = [("failed", []), ("pruned", [0.1]), ("complete", [0.5, 0.3, 0.9]), ("complete", [0.3])]
    trials = [Trial({}, state, errors, 0.0) for state, errors in states]
    assert (best_trial(trials[:2]), best_trial(trials)) == (None, 2)


def test_a_slow_trial_is_spared_and_a_hopeless_one_is_not():
    rivals = [Trial({}, "complete", [0.9, 0.7, 0.5, 0.3], 0.0)] * 3
    assert not should_prune([1.0, 0.9, 0.8, 0.7], rivals, warmup=4)
    assert should_prune([1.0] * 4, rivals, warmup=4)
    assert not should_prune([1.0] * 4, rivals, warmup=5)
    assert not should_prune([1.0] * 4, rivals[:2], warmup=4)


def test_durations():
    seconds = [Budget(None, time).seconds for time in (2.5, "90", "10m", "1H 30min", ".5h")]
    assert seconds == [2.5, 90, 600, 5400, 1800]
    for time in ("soon", "1h30", "10ms", "-1m", "0s", "", 0, True, float("nan")):
        with pytest.raises(InputError, match="time must be a duration"):
            Budget(None, time)
