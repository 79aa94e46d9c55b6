import numpy as np
import pytest

import gkat
from tests.reference import joined, undirected

RING = undirected([(i, (i + 1) % 8) for i in range(8)], 8)


def test_a_panel_shows_the_kernels_row():
    figure = gkat.plot_kernels(joined(RING, RING), 10, {"$x^$": gkat.kernels.Laplacian()})
    _edges, hollow, negative, positive, _centre = figure.axes[0].collections
    assert len(hollow.get_offsets()) == 5
    assert np.allclose(negative.get_array(), [0.5, 0.5]) and positive.get_array().tolist() == [1]


def test_by_default_it_draws_the_kernels_that_suit_the_graph(tmp_path):
    figure = gkat.plot_kernels(RING, 0, path=tmp_path / "ring.png")
    titles = [axes.get_title() for axes in figure.axes]
    assert "Diffusion" in titles and "Tree" not in titles
    assert (tmp_path / "ring.png").stat().st_size > 10_000
    with pytest.raises(ValueError, match="forest"):
        gkat.plot_kernels(RING, 0, [gkat.kernels.Tree()])
