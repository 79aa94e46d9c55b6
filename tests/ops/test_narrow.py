import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gkat.ops import narrow, pages
from gkat.ops.vector import LANES
from tests.reference import assert_matches

widths = st.sampled_from([32, 64, 96, 128])


@pytest.mark.skipif(LANES < 16, reason="needs AVX-512")
@given(st.integers(8, 1200), widths, widths, st.booleans(), st.integers(1, 5))
def test_a_linear_layer_equals_torchs_in_float64(rows, width, out, bias, threads):
    torch.manual_seed(rows)
    layer, x = torch.nn.Linear(width, out, bias), torch.randn(rows, width, requires_grad=True)
    wanted = x.double() @ layer.weight.double().T + (layer.bias if bias else 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "_LEAST", 0)
        patch.setattr(pages, "_fresh", None)  # the other way would need it
        patch.setattr(narrow, "threads_for", lambda _: threads)
        with pages.huge_pages(x):
            found = layer(x)
        assert_matches(found, wanted, [x, *layer.parameters()], 1e-5)
