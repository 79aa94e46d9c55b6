import numpy as np
import pytest

from gkat import InputError
from gkat.data import TEST, TRAIN, VAL, Target
from gkat.training.recipe import choose_recipes, usable_settings

CLASS, NUMBER = Target("kind", ("a", "b"), 0.0, 1.0), Target("size", None, 0.0, 1.0)


@pytest.fixture
def recipes(encoded):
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
        return choose_recipes(data, split, [target], **options)

    return choose


@pytest.mark.parametrize("target", [CLASS, NUMBER])
def test_with_many_labels_the_depth_follows_their_agreement(recipes, target):
    (alike,), (unlike,) = recipes(4000, 50, target), recipes(4000, 1, target)
    assert alike.layers < unlike.layers
    assert alike.label_inputs and alike.attends
    assert "shallow" in alike.reasons[0] and "-1.00" in unlike.reasons[0]


def test_with_few_labels_agreement_only_orders_the_recipes(recipes):
    alike, unlike = recipes(200, 50), recipes(200, 1)
    assert alike[0].smoothing and not unlike[0].smoothing
    assert sorted(map(repr, alike)) == sorted(map(repr, unlike))


def test_held_out_labels_choose_nothing(recipes):
    assert recipes(4000, 50) == recipes(4000, 50, held_out=lambda y: 1 - y)


def test_a_named_kernel_is_always_used(recipes):
    found = recipes(200, 50, kernel="diffusion")
    assert {(recipe.kernel, recipe.attends) for recipe in found} == {("diffusion", True)}


def test_a_recipes_own_settings_leave_only_that_recipe(recipes):
    for recipe in recipes(200, 50):
        assert recipes(200, 50, settings=usable_settings(recipe, False)) == [recipe]


def test_only_the_default_model_can_do_without_layers(recipes):
    with pytest.raises(InputError, match="at least 1 for the paper model"):
        recipes(200, 50, model="paper", settings={"layers": 0})


def test_a_kernel_that_would_not_be_used_is_refused(recipes):
    with pytest.raises(InputError, match="none is used"):
        recipes(200, 50, kernel="diffusion", settings={"attention": 0})


def test_only_a_wide_matrix_gets_heavy_input_dropout(encoded):
    x, split = np.eye(100, dtype=np.float32), np.full(100, TRAIN)

    def chosen(matrix_width):
        data = encoded(x, np.arange(100.0), matrix_width=matrix_width)
        return {(r.input_dropout, r.spared) for r in choose_recipes(data, split, [NUMBER])}

    assert chosen(0) == {(0, 0)}
    assert chosen(97) == {(0.5, 3), (0.8, 3)}
