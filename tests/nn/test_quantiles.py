import numpy as np
import torch

from gkat.nn.quantiles import BINS, QuantileEmbedding


def encoding(x, columns):
    layer = QuantileEmbedding(columns, 1)
    layer.lin = torch.nn.Identity()
    layer.fit(x)
    return layer(x).unflatten(1, (len(columns), BINS)) + 0.5


def test_the_bins_add_up_to_a_value_s_place_among_the_quantiles():
    x = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)).exp()
    edges = np.quantile(x[:, 2], np.linspace(0, 1, BINS + 1))
    wanted = np.interp(x[:, 2], edges, np.arange(BINS + 1))
    np.testing.assert_allclose(encoding(x, [2]).sum(2)[:, 0], wanted, atol=1e-4)


def test_a_column_of_mostly_one_value_stays_finite_and_in_order():
    found = encoding(torch.arange(-90.0, 10).relu()[:, None] + 1, [0]).sum(2)[:, 0]
    assert found.isfinite().all() and (found[90:].diff() > 0).all()


def test_blank_rows_take_no_bin():
    x = torch.randn(100, 2, generator=torch.Generator().manual_seed(0))
    assert torch.equal(encoding(torch.cat([x, 0 * x]), [0, 1])[:100], encoding(x, [0, 1]))
