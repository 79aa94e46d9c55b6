import pytest
import torch

from gkat.kernels import Adjacency
from gkat.nn import GKATConv

FIRST_RELEASE = {
    "in_channels",
    "out_channels",
    "heads",
    "concat",
    "edge_dim",
    "dropout",
    "lin_edge",
}
X, RING = torch.randn(9, 6), torch.stack([torch.arange(9), torch.arange(9).roll(1)])


def test_a_layer_pickled_by_the_first_release_runs():
    layer, restored = GKATConv(6, 4, 2).eval(), GKATConv.__new__(GKATConv)
    known = FIRST_RELEASE | set(vars(torch.nn.Module()))
    restored.__setstate__({name: value for name, value in vars(layer).items() if name in known})
    assert torch.equal(restored(X, RING), layer(X, RING))


@pytest.mark.parametrize("options", [{}, {"beta": True}, {"root_weight": False}])
def test_it_loads_the_weights_of_transformer_conv(options):
    theirs = pytest.importorskip("torch_geometric.nn").TransformerConv(6, 4, 2, **options)
    ours = GKATConv(6, 4, 2, kernel=Adjacency(self_loops=False), **options)
    torch.nn.Sequential(ours).load_state_dict(torch.nn.Sequential(theirs).state_dict())
    edge_index = torch.cat([RING, RING.flip(0)], 1)
    assert torch.allclose(ours(X, edge_index), theirs(X, edge_index), atol=1e-5)
