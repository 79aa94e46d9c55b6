"""A user's split is used, or named in a note, and is never an input."""

import networkx as nx
import pytest

from gkat import InputError
from gkat.data import TEST, TRAIN, UNUSED, VAL, Encoder
from gkat.io import as_dataset
from tests.noting import noted

PARTS = [TRAIN, TRAIN, TRAIN, VAL, TEST] * 6
WORDS = ["train", "val", "test"]


def fitted(tables, columns, **options):
    """Each column gives the cells of the training, the validation and the test rows."""
    rows = [[i, "ab"[i % 2], *(c[part] for c in columns.values())] for i, part in enumerate(PARTS)]
    text = "".join(",".join(map(str, row)) + "\n" for row in [["id", "y", *columns], *rows])
    data = tables(text, "source,target\n0,1\n", target="y", **options)
    (encoder, split), notes = noted(Encoder.fit, data, 0)
    inputs = [column.name for column in encoder.node_columns]
    return split.tolist(), inputs, " ".join([*data.notes, *notes])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, WORDS) for name in ("set", "fold", "Subset", "partition", "is_train", "usage")),
        ("split", ["Training set", "Validation_Set", "TEST."]),
        ("split", ["ｔｒａｉｎ", "ｄｅｖ", "ｔｅｓｔ"]),
        ("data_split", ["trn", "eval", "holdout"]),
    ],
)
def test_a_column_of_parts_is_the_split(tables, name, cells):
    split, inputs, notes = fitted(tables, {name: cells})
    assert (split, inputs) == (PARTS, [])
    assert f"{name!r} gives the split" in notes
    assert fitted(tables, {name: cells}, ignore=name)[0] != PARTS


@pytest.mark.parametrize(
    ("name", "cells"), [("is_train", ["True", "True", "False"]), ("isTest", [0, 0, 1])]
)
def test_a_flag_is_the_split(tables, name, cells):
    split, inputs, notes = fitted(tables, {name: cells})
    assert [part == TEST for part in split] == [part == TEST for part in PARTS]
    assert not inputs and "gives the split" in notes
    assert fitted(tables, {"renamed": cells})[1] == ["renamed"]


def test_a_word_for_no_value_leaves_a_row_unused(tables):
    split, _, _ = fitted(tables, {"split": ["train", "val", "NA"]})
    assert split == [UNUSED if part == TEST else part for part in PARTS]


@pytest.mark.parametrize("odd", ["tset", "holdout"])
def test_a_part_that_is_not_clear_is_refused(tables, odd):
    with pytest.raises(InputError, match=f"'set' holds '{odd}'. Write train, val or test"):
        fitted(tables, {"set": ["train", odd, "test"]})


@pytest.mark.parametrize(
    "columns",
    [
        {"split": [0, 1, 2]},
        {"cv_fold": [1, 2, 3]},
        {"split": ["", "", "test"]},
        {"is_test": [0, 0, 1], "is_validation": [0, 1, 0], "split": WORDS},
        {"split_1": WORDS[::-1], "split": WORDS},
    ],
)
def test_a_split_that_is_not_used_is_no_input(tables, columns):
    _, inputs, notes = fitted(tables, columns)
    assert not inputs
    assert f"{next(iter(columns))!r} is left out: it " in notes


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("mode", ["train", "bus", "car"]),
        ("stage", ["prod", "dev", "test"]),
        ("country", ["TR", "VA", "TR"]),
        ("is_valid", [1, 0, 1]),
        ("split", [0.5, 2, 3]),
    ],
)
def test_ordinary_columns_stay_inputs(tables, name, cells):
    assert fitted(tables, {name: cells})[1:] == ([name], "")


def test_numbered_partitions_are_an_input_with_a_note(tables):
    _, inputs, notes = fitted(tables, {"partition": [0, 1, 2]})
    assert inputs == ["partition"] and "it may be a split" in notes


def test_an_attribute_of_a_graph_object_is_the_split_too():
    graph = nx.path_graph(len(PARTS))
    for node, part in enumerate(PARTS):
        graph.nodes[node].update(y=node % 2, subset=WORDS[part])
    assert as_dataset(graph).split.tolist() == PARTS
