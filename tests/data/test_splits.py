from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import TEST, TRAIN, UNUSED, VAL
from gkat.data.splits import assign_split
from gkat.errors import InputError
from tests.datasets import from_arrays
from tests.noting import noted


def rows(count, split=None):
    return from_arrays(
        count, np.empty((2, 0), np.int64), pl.Series("id", range(count)), split=split
    )


def test_the_draw_is_seeded_and_stratified():
    y = np.repeat([0, 1, np.nan], [90, 10, 5])
    split = assign_split(rows(105), y, True, 1)
    assert np.bincount(split[y == 0]).tolist() == [54, 18, 18]
    assert np.bincount(split[y == 1]).tolist() == [6, 2, 2]
    assert (split[100:] == UNUSED).all()
    assert (split == assign_split(rows(105), y, True, 1)).all()
    assert (split != assign_split(rows(105), y, True, 2)).any()


@given(st.lists(st.integers(0, 6), min_size=2, max_size=15))
def test_tiny_data_gets_training_and_validation_rows(labels):
    y = np.array(labels)
    split = assign_split(rows(len(y)), y, True, 0)
    assert set(split) <= {TRAIN, VAL, TEST}
    assert set(y[split == TRAIN]) == set(labels)
    assert (VAL in split) == (len(set(labels)) < len(labels))


@pytest.mark.parametrize("seed", range(5))
def test_no_target_loses_the_last_training_row_of_a_class(seed):
    y = np.stack([np.arange(20.0), np.r_[np.zeros(12), np.arange(1, 9)]], axis=1)
    for own in None, np.full(20, TRAIN):
        split = assign_split(rows(20, own), y, [False, True], seed)
        assert set(y[split == TRAIN, 1]) == set(range(9))


def test_validation_rows_are_carved_from_the_training_rows():
    given = np.repeat([TRAIN, TEST], [10, 3])
    split, notes = noted(assign_split, rows(13, given), np.arange(13.0), False, 0)
    assert np.bincount(split[:10]).tolist() == [8, 2] and (split[10:] == TEST).all()
    assert "2 training rows" in notes[0] and VAL not in given


def test_too_few_labels():
    with pytest.raises(InputError, match="1 labelled row"):
        assign_split(rows(2), np.array([1, np.nan]), True, 0)
    with pytest.raises(InputError, match="0 labelled rows in the train part"):
        assign_split(rows(2, np.array([VAL, TEST])), np.array([0, 1]), True, 0)


def by_group(groups, seed):
    data = replace(rows(len(groups)), groups=pl.Series("ring", groups))
    return assign_split(data, np.arange(len(groups)) + 0.5, False, seed)


def test_large_groups_train_and_the_seed_deals_the_rest():
    groups = np.r_[np.repeat([-1, -2], [25, 15]), np.arange(60) // 2]
    splits = [by_group(groups, seed) for seed in range(5)]
    for split in splits:
        assert (split[:40] == TRAIN).all() and (split[40::2] == split[41::2]).all()
        assert np.bincount(split).tolist() == [60, 20, 20]
    assert len({tuple(split) for split in splits}) == 5
    assert (by_group(groups[::-1], 0)[::-1] == splits[0]).all()


@given(st.lists(st.integers(1, 40), min_size=2, max_size=6), st.integers(0, 9))
def test_few_groups_fill_as_many_parts_as_they_can(sizes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    split = by_group(groups, seed)
    assert len(set(zip(groups, split, strict=True))) == len(sizes)
    assert set(split) == set([TRAIN, VAL, TEST][: len(sizes)])
    if max(sizes) > 0.6 * sum(sizes):
        assert split[groups == np.argmax(sizes)][0] == TRAIN
