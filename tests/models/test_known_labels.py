import json

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from gkat.models.known_labels import KnownLabels
from tests.builders import encoded

NUMBERS = pl.Series(range(100))
NAMES = "n" + NUMBERS.cast(pl.String)
RING = np.stack([np.arange(100), np.roll(np.arange(100), 1)])
# Only every other node has a label, so no edge joins two that do.
Y = np.where(np.arange(100)[:, None] % 2, np.nan, [[0.1, np.nan]] + np.arange(100)[:, None])


@pytest.fixture
def graph():
    def build(edges=RING, seed=0, size=100, form=np.asarray):
        x = np.random.default_rng(seed).normal(size=(size, 2)).astype(np.float32)
        return encoded(form(x), Y[:size], edge_index=edges)

    return build


def test_labels_come_back_exactly_to_the_rows_of_their_ids(graph):
    text = json.dumps(KnownLabels.of(NUMBERS, graph(), Y).to_json(), allow_nan=False)
    labels, ids = np.full((91, 2), np.nan), pl.Series(["new", *map(str, range(89, -1, -1))])
    assert KnownLabels.from_json(json.loads(text)).place(ids, labels) == 45
    np.testing.assert_array_equal(labels, [[np.nan] * 2, *Y[89::-1]])


def test_the_edges_tell_graphs_apart(graph):
    known = KnownLabels.of(NAMES, graph(), Y)
    assert known.difference(NAMES, graph(RING[::-1, 3:])) is None
    assert known.difference(NAMES[:50], graph(RING[:, 1:50], size=50)) is None
    assert "0 of 100 edges" in known.difference(NAMES, graph(RING * 7 % 100))
    assert "0 of 100 edges" in known.difference(NAMES, graph(RING[:, :0]))
    assert "too few" in known.difference(NAMES[:5], graph(RING[:, 1:5], size=5))
    assert "too few" in known.difference(NUMBERS, graph())


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_features_may_change_under_names_but_not_under_row_numbers(graph, form):
    old, new = graph(form=form), graph(seed=1, form=form)
    assert KnownLabels.of(NAMES, old, Y).difference(NAMES, new) is None
    numbered = KnownLabels.of(NUMBERS, old, Y)
    assert numbered.difference(NUMBERS, old) is None
    assert "other features" in numbered.difference(NUMBERS, new)
