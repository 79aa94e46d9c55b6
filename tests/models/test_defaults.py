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
    (attending, alike), (unlike,) = candidates(4000, 50, target), candidates(4000, 1, target)
    assert alike.layers < unlike.layers
    assert alike.label_inputs and not alike.has_attention and attending.attends_to_labels
    assert "is 1.00" in alike.reasons[0] and "-1.00" in unlike.reasons[0]


@pytest.mark.parametrize("nodes", [200, 4000])
def test_attention_0_leaves_no_attention_of_any_kind(candidates, nodes):
    for labels in (True, False):
        given = {"label_inputs": labels}
        assert any(own.has_attention for own in candidates(nodes, 50, settings=given))
        found = candidates(nodes, 50, settings=given | {"attention": 0})
        assert found and not any(own.has_attention for own in found)


def test_without_labels_only_a_far_flung_graph_tries_multi_scale(candidates):
    def reaching(nodes):
        return any(c.reaches for c in candidates(nodes, 5, settings={"label_inputs": False}))

    assert reaching(200) and not reaching(20)


def test_labels_that_reach_no_validation_node_are_no_inputs():
    nodes = np.arange(3000).reshape(-1, 50)
    paths = np.stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()])
    data = encoded(np.ones((3000, 3), np.float32), np.arange(3000) // 10 % 2, edge_index=paths)
    found = candidates_for(data, np.resize([TRAIN] * 4 + [VAL], 60).repeat(50), [CLASS])
    assert [(own.label_inputs, own.reaches) for own in found] == [(False, False), (False, True)]
    assert "none is an input" in found[0].reasons[-1]


@pytest.mark.parametrize("other", [{"label_inputs": False}, {"smoothing": 3}])
def test_label_attention_that_cannot_work_is_refused(candidates, other):
    with pytest.raises(InputError, match=f"label_attention .* {next(iter(other))}"):
        candidates(200, 50, settings={"label_attention": True} | other)


def test_with_few_labels_homophily_only_orders_the_candidates(candidates):
    alike, unlike = candidates(200, 50), candidates(200, 1)
    firsts = [next(c for c in own if not c.has_attention) for own in (alike, unlike)]
    assert firsts[0].smoothing and not firsts[1].smoothing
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
        found = candidates_for(data, split, [NUMBER], settings={"attention": 0})
        return {(r.input_dropout, r.spared) for r in found}

    assert chosen(0) == {(0, 0)}
    assert chosen(97) == {(0.5, 3), (0.8, 3)}


def test_no_homophily_is_claimed_where_no_two_labels_are_linked():
    nodes = np.arange(5000)
    path = np.stack([nodes[:-1], nodes[1:]])
    y = np.where(nodes % 2, nodes // 2 % 2, np.nan)
    data = encoded(np.ones((5000, 3), np.float32), y, edge_index=np.hstack([path, path[::-1]]))
    (config,) = candidates_for(data, np.where(nodes % 2, TRAIN, -1), [CLASS])
    assert "cannot be measured, as no two training nodes are linked" in config.reasons[0]


def test_multi_scale_is_given_a_layer_or_refused(candidates):
    both = {"multi_scale": 1, "attention": 1}
    assert all(own.reaches and own.layers > 1 for own in candidates(200, 50, settings=both))
    with pytest.raises(InputError, match="each need layers of their own, but layers=1"):
        candidates(200, 50, settings=both | {"layers": 1})
