import numpy as np
import pytest

from gkat import InputError
from gkat.data import TEST, TRAIN, VAL, Target
from gkat.runs.job import list_candidates
from gkat.runs.options import Options
from gkat.tasks import ONE_GRAPH
from gkat.training.problem import Problem
from tests.builders import encoded, task_of

CLASS, NUMBER = Target("kind", ("a", "b"), 0.0, 1.0), Target("size", None, 0.0, 1.0)


def candidates_for(data, split, targets, **options):
    return list_candidates(Problem.of(task_of(data, targets), split), Options(**options))


@pytest.fixture
def candidates():
    """For a ring of nodes, whose label changes after every `run` of them."""

    def choose(nodes, run, target=CLASS, held_out=lambda y: y, **options):
        ring = np.stack([np.arange(nodes), np.roll(np.arange(nodes), 1)])
        split = np.resize([TRAIN] * 8 + [VAL, TEST], nodes)
        y = np.arange(nodes) // run % 2
        data = encoded(
            np.ones((nodes, 3), np.float32),
            np.where(split == TRAIN, y, held_out(y)),
            edge_index=np.hstack([ring, ring[::-1]]),
        )
        return candidates_for(data, split, [target], **options)

    return choose


@pytest.mark.parametrize("target", [CLASS, NUMBER])
def test_with_many_labels_the_depth_follows_the_homophily(candidates, target):
    (alike,), (unlike,) = candidates(4000, 50, target), candidates(4000, 1, target)
    assert alike.layers < unlike.layers
    assert alike.label_inputs and alike.attends
    assert "shallow" in alike.reasons[0] and "-1.00" in unlike.reasons[0]


def test_with_few_labels_homophily_only_orders_the_candidates(candidates):
    alike, unlike = candidates(200, 50), candidates(200, 1)
    assert alike[0].smoothing and not unlike[0].smoothing
    assert sorted(map(repr, alike)) == sorted(map(repr, unlike))


def test_held_out_labels_choose_nothing(candidates):
    assert candidates(4000, 50) == candidates(4000, 50, held_out=lambda y: 1 - y)


def test_a_named_kernel_is_always_used(candidates):
    found = candidates(200, 50, kernel="diffusion")
    assert {(config.kernel, config.attends) for config in found} == {("diffusion", True)}


def test_a_candidate_s_own_settings_leave_only_that_config(candidates):
    for config in candidates(200, 50):
        assert candidates(200, 50, settings=config.settings(ONE_GRAPH)) == [config]


def test_only_the_default_model_can_do_without_layers(candidates):
    with pytest.raises(InputError, match="layers must be a whole number of at least 1"):
        candidates(200, 50, model="paper", settings={"layers": 0})


def test_a_kernel_that_would_not_be_used_is_refused(candidates):
    with pytest.raises(InputError, match="none is used"):
        candidates(200, 50, kernel="diffusion", settings={"attention": 0})


def test_only_a_wide_matrix_gets_heavy_input_dropout():
    x, split = np.eye(100, dtype=np.float32), np.full(100, TRAIN)

    def chosen(matrix_width):
        data = encoded(x, np.arange(100.0), matrix_width=matrix_width)
        return {(r.input_dropout, r.spared) for r in candidates_for(data, split, [NUMBER])}

    assert chosen(0) == {(0, 0)}
    assert chosen(97) == {(0.5, 3), (0.8, 3)}


def test_no_homophily_is_claimed_where_no_two_labels_are_linked():
    nodes = np.arange(5000)
    path = np.stack([nodes[:-1], nodes[1:]])
    y = np.where(nodes % 2, nodes // 2 % 2, np.nan)
    data = encoded(np.ones((5000, 3), np.float32), y, edge_index=np.hstack([path, path[::-1]]))
    (config,) = candidates_for(data, np.where(nodes % 2, TRAIN, -1), [CLASS])
    assert "cannot be measured, as no two training nodes are linked" in config.reasons[0]
