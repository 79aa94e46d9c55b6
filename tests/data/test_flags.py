import numpy as np
import polars as pl
import pytest

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read
from tests.datasets import through_json
from tests.noting import noted

EDGES = pl.DataFrame({"source": [0], "target": [1]})
WORDS = np.eye(70, dtype=int)
LABELS = np.arange(70) % 2
NODES = pl.DataFrame(WORDS, [f"w{i:02}" for i in range(70)]).with_columns(
    id=pl.int_range(70), y=LABELS, leak=1 - LABELS, never=0, age=pl.int_range(70) % 9
)


@pytest.fixture(scope="module")
def fitted():
    (encoder, _), notes = noted(Encoder.fit, read(nodes=NODES, edges=EDGES, target="y"), 0)
    return through_json(encoder), " ".join(notes)


def test_a_bag_of_words_is_one_sparse_matrix_in_any_order(fitted):
    encoder, notes = fitted
    nodes = NODES.select(NODES.columns[::-1]).with_columns(pl.col("w03").cast(pl.Boolean))
    encoded = encoder.transform(read(nodes=nodes, edges=EDGES))
    assert (encoded.matrix_width, [c.name for c in encoder.node_columns]) == (70, ["age"])
    np.testing.assert_array_equal(encoded.x[:, :70].toarray(), WORDS)
    assert "'leak' is left out: it is a copy" in notes
    assert "'never' is left out" in notes


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (NODES.drop("w05"), "columns 'w05'"),
        (NODES.with_columns(w05=7), "row 1: .* 0 or 1, not '7'"),
    ],
)
def test_a_missing_word_and_a_bad_cell_are_named(fitted, nodes, message):
    with pytest.raises(InputError, match=message):
        fitted[0].transform(read(nodes=nodes, edges=EDGES))
