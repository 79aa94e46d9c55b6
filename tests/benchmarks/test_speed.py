import pytest
import torch

from benchmarks.speed.graphs import Shape, load
from benchmarks.speed.layers import LAYERS


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("name", [name for name in LAYERS if not name.startswith("compiled")])
def test_each_timed_layer_takes_a_step(name):
    layer, inputs = LAYERS[name](load(Shape("random", 40, 4)), 2, 8)
    x = torch.randn(40, 16, requires_grad=True)
    out = layer(x, *inputs)
    out.square().mean().backward()
    assert out.shape == x.shape and x.grad.isfinite().all() and x.grad.any()
