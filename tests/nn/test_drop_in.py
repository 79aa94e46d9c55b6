"""One list of uses, run on TransformerConv and on GKATConv. Only the class differs."""

import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch_geometric import EdgeIndex
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer, PGExplainer
from torch_geometric.nn import (
    HeteroConv,
    Sequential,
    TransformerConv,
    to_hetero,
    to_hetero_with_bases,
)
from torch_geometric.utils import coalesce, scatter, to_edge_index

from gkat.kernels import Adjacency
from gkat.nn import GKATConv
from tests.nn.tracing import assert_same
from tests.reference import assert_matches, error

LAYOUTS = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
BUYS, SOLD = ("user", "buys", "item"), ("item", "sold", "user")
KNOWS, RETURNS = ("user", "knows", "user"), ("user", "returns", "item")
METADATA = ["user", "item"], [BUYS, SOLD, KNOWS, RETURNS]
USES = []

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CS. tensor support")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def use(function):
    USES.append(function)
    return function


def edges(sources, targets, count):
    """Without repeats, sorted by target, and with a source for every target."""
    drawn = torch.stack([torch.randint(sources, (count,)), torch.arange(count) % targets])
    return coalesce(drawn, sort_by_row=False)


def adj_t(edge_index, values, sources, targets, layout):
    shape = targets, sources, *values.shape[1:]
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), values, shape, check_invariants=True)
    return matrix.coalesce().to_sparse(layout=layout)


def shop(widths=(5, 3)):
    buys = edges(9, 6, 16)
    x = {"user": torch.randn(9, widths[0]), "item": torch.randn(6, widths[1])}
    return x, {BUYS: buys, SOLD: buys.flip(0), KNOWS: edges(9, 9, 14), RETURNS: buys[:, :0]}


class Net(nn.Module):
    def __init__(self, layer, width=-1):
        super().__init__()
        self.first, self.second = layer(width, 4, heads=2), layer(width if width == -1 else 8, 2)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class OfUsers(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, edge_index):
        return self.model(x, edge_index)["user"]


def explainer(model, algorithm, kind="model", **masks):
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    return Explainer(model, algorithm, kind, config, edge_mask_type="object", **masks)


@use
def positional_arguments(layer):
    conv = layer(5, 4, 3, False, True, 0.25, 2, False, True, aggr="add")
    assert (conv.concat, conv.beta, conv.dropout, conv.edge_dim) == (False, True, 0.25, 2)
    assert conv.root_weight and conv.lin_key.bias is None
    edge_index = edges(8, 8, 20)
    out, (_, weights) = conv(
        torch.randn(8, 5), edge_index, torch.randn(edge_index.shape[1], 2), True
    )
    assert out.shape == (8, 4) and weights.shape[1] == 3
    assert repr(conv).replace("\n  ", "").startswith(f"{layer.__name__}(5, 4, heads=3")


@use
def pairs_of_sizes_and_tensors(layer):
    x, edge_index = (torch.randn(9, 5), torch.randn(6, 3)), edges(9, 5, 16)
    for widths in ((5, 3), (-1, -1), -1):
        conv = layer(widths, 4, heads=2, root_weight=False)
        out = conv(x, edge_index)
        assert out.shape == (6, 8) and out[:5].all() and not out[5].any()
        assert not conv(x, edge_index[:, :0]).any()
        assert conv((x[0], x[1][:0]), edge_index[:, :0]).shape == (0, 8)
        assert not conv((x[0][:0], x[1]), edge_index[:, :0]).any()


@use
def one_tensor_twice(layer):
    conv, x, edge_index = layer(5, 4), torch.randn(8, 5), edges(8, 8, 20)
    assert torch.equal(conv((x, x), edge_index), conv((x, x.clone()), edge_index))


@use
def the_other_flow(layer):
    conv, turned = layer((5, 3), 4), layer((5, 3), 4, flow="target_to_source")
    turned.load_state_dict(conv.state_dict())
    x, edge_index = (torch.randn(9, 5), torch.randn(6, 3)), edges(9, 6, 16)
    out, (pairs, _) = turned(x, edge_index.flip(0), return_attention_weights=True)
    assert error(out, conv(x, edge_index)) < 1e-6
    assert torch.equal(pairs[:, : edge_index.shape[1]], edge_index.flip(0))


@use
def sparse_adjacencies(layer):
    x, edge_index = (torch.randn(9, 5), torch.randn(6, 3)), edges(9, 6, 16)
    conv, edge_attr = layer((5, 3), 4, 2, edge_dim=2), torch.randn(edge_index.shape[1], 2)
    wanted, (pairs, weights) = conv(x, edge_index, edge_attr, True)
    dense = torch.zeros(6, 9, 2).index_put(tuple(pairs.flip(0)), weights, accumulate=True)
    for layout in LAYOUTS[: 2 if layer is TransformerConv else 3]:  # it refuses CSC
        out, (matrix, found) = conv(x, adj_t(edge_index, edge_attr, 9, 6, layout), None, True)
        assert error(out, wanted) < 1e-6 and matrix.layout == layout
        assert error(found, dense[tuple(to_edge_index(matrix)[0])]) < 1e-6
        assert error(found.sum(0), torch.full((2,), 6.0)) < 1e-6
    plain = adj_t(edge_index, torch.ones(len(edge_attr)), 9, 6, torch.sparse_csr)
    assert error(conv(x, plain, edge_attr), wanted) < 1e-6
    sorted_index = EdgeIndex(edge_index, sparse_size=(9, 6), sort_order="col")
    assert error(conv(x, sorted_index, edge_attr), wanted) < 1e-6


@use
def attention_weights(layer):
    conv, x, edge_index = layer(5, 4, 2, root_weight=False), torch.randn(8, 5), edges(8, 8, 20)
    edge_index = torch.cat([edge_index, edge_index[:, :3]], 1).flip(1)
    for flag in (True, False):
        out, (pairs, weights) = conv(x, edge_index, return_attention_weights=flag)
        assert torch.equal(pairs[:, : edge_index.shape[1]], edge_index)
        messages = weights[..., None] * conv.lin_value(x).view(8, 2, 4)[pairs[0]]
        found = scatter(messages.flatten(1), pairs[1])
        assert_matches(found, out, [conv.lin_key.weight, conv.lin_query.weight], 1e-5)


@use
def copies_and_resets(layer):
    conv, x, edge_index = layer(5, 4, beta=True), torch.randn(8, 5), edges(8, 8, 20)
    out = conv(x, edge_index)
    for twin in (copy.deepcopy(conv), pickle.loads(pickle.dumps(conv))):
        assert torch.equal(twin(x, edge_index), out)
        twin.reset_parameters()
        assert not any(map(torch.equal, twin.parameters(), conv.parameters()))


@use
def heterogeneous_models(layer):
    x, edge_index = shop()
    convs = HeteroConv({relation: layer((-1, -1), 2) for relation in edge_index})
    for model in (
        to_hetero(Net(layer), METADATA),
        Sequential("x, edge_index", [(convs, "x, edge_index -> x")]),
    ):
        out = model(x, edge_index)
        assert {name: own.shape for name, own in out.items()} == {"user": (9, 2), "item": (6, 2)}
        sum(own.square().sum() for own in out.values()).backward()
        for name, parameter in model.named_parameters():
            if "lin_value.weight" in name:
                assert bool(parameter.grad.any()) == ("returns" not in name), name


@use
def heterogeneous_edge_features(layer):
    class WithFeatures(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = layer(-1, 4, edge_dim=2)

        def forward(self, x, edge_index, edge_attr):
            return self.conv(x, edge_index, edge_attr)

    (x, edge_index), model = shop(), to_hetero(WithFeatures(), METADATA)
    attr = {key: torch.randn(own.shape[1], 2).requires_grad_() for key, own in edge_index.items()}
    model(x, edge_index, attr)["item"].sum().backward()
    assert attr[BUYS].grad.any() and attr[SOLD].grad is None


@use
def gnn_explainer(layer):
    x, edge_index = torch.randn(12, 5), torch.cat([edges(8, 8, 20), edges(4, 4, 8) + 8], 1)
    model, inside = Net(layer, 5), edge_index[0] < 8
    before, keys = model(x, edge_index), set(model.state_dict())
    explain = explainer(model, GNNExplainer(epochs=2), node_mask_type="attributes")
    found = explain(x, edge_index, index=0)
    assert found.edge_mask[edge_index[1] == 0].all() and not found.edge_mask[~inside].any()
    assert found.node_mask[0].all() and not found.node_mask[8:].any()
    assert torch.equal(model(x, edge_index), before) and set(model.state_dict()) == keys


@use
def pg_explainer(layer):
    x, edge_index, y = torch.randn(8, 5), edges(8, 8, 20), torch.randint(2, (8,))
    algorithm = PGExplainer(epochs=1, edge_size=0.0, edge_ent=0.0)
    explain = explainer(Net(layer, 5), algorithm, "phenomenon")
    algorithm.train(0, explain.model, x, edge_index, target=y, index=0)
    assert algorithm.mlp[0].weight.grad.any()
    assert explain(x, edge_index, target=y, index=0).edge_mask[edge_index[1] == 0].all()


@use
def attention_explainer(layer):
    conv, x, edge_index = layer(5, 2, heads=3, concat=False), torch.randn(8, 5), edges(8, 8, 20)
    weights = conv(x, edge_index, None, True)[1][1][: edge_index.shape[1]]
    found = explainer(conv, AttentionExplainer())(x, edge_index)
    assert error(found.edge_mask, weights.amax(1)) < 1e-6


@use
def heterogeneous_explainers(layer):
    x, edge_index = shop()
    del edge_index[RETURNS]
    model = OfUsers(to_hetero(Net(layer), (list(x), list(edge_index))))
    model(x, edge_index)
    y, trained = torch.randint(2, (9,)), PGExplainer(epochs=1)
    phenomenon = explainer(model, trained, "phenomenon")
    trained.train(0, model, x, edge_index, target=y, index=0)
    for found in (
        phenomenon(x, edge_index, target=y, index=0),
        explainer(model, GNNExplainer(epochs=2), node_mask_type="object")(x, edge_index),
        explainer(model, AttentionExplainer())(x, edge_index),
    ):
        for relation, own in edge_index.items():
            assert found[relation].edge_mask.shape == (own.shape[1],)
            assert found[relation].edge_mask.any()


@use
def one_compilation_for_all_sizes(layer):
    torch.compiler.reset()
    conv = layer(5, 4, heads=2, beta=True, edge_dim=3)
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, nodes in (("default", 11), ("fail_on_recompile", 17)):
        x, edge_index = torch.randn(nodes, 5, requires_grad=True), edges(nodes, nodes, 3 * nodes)
        edge_attr = torch.randn(edge_index.shape[1], 3, requires_grad=True)
        with torch.compiler.set_stance(stance):
            out = compiled(x, edge_index, edge_attr)
        assert_same(out, conv(x, edge_index, edge_attr), [x, edge_attr])


@use
def export_with_dynamic_sizes(layer):
    model, size = Net(layer, 5).eval(), torch.export.Dim.DYNAMIC
    example, stored = (torch.randn(11, 5), edges(11, 11, 30)), io.BytesIO()
    program = torch.export.export(model, example, dynamic_shapes=({0: size}, {1: size}))
    torch.export.save(program, stored)
    other = torch.randn(23, 5), edges(23, 23, 70)
    assert error(torch.export.load(stored).module()(*other), model(*other)) < 1e-5


@pytest.mark.parametrize("layer", [TransformerConv, GKATConv])
@pytest.mark.parametrize("one_use", USES)
def test_both_layers_serve_the_same_uses(one_use, layer):
    one_use(layer)


@pytest.mark.parametrize("concat", [True, False])
def test_on_the_adjacency_a_pair_gives_what_transformer_conv_gives(concat):
    arguments = (5, 3), 4, 2, concat, True, 0.0, 2
    peer, conv = TransformerConv(*arguments), GKATConv(*arguments, kernel=Adjacency())
    conv.load_state_dict({k.replace("skip", "root"): v for k, v in peer.state_dict().items()})
    edge_index = torch.stack([torch.randint(9, (30,)), torch.randint(5, (30,))])
    inputs = [torch.randn(size).double().requires_grad_() for size in ((9, 5), (6, 3), (30, 2))]
    found, wanted = (
        own.double()(tuple(inputs[:2]), edge_index, inputs[2], True) for own in (conv, peer)
    )
    assert found[1][0] is edge_index
    assert_matches(found[0], wanted[0], inputs, 1e-10)
    assert_matches(found[1][1], wanted[1][1], inputs, 1e-10)


def test_basis_weights_act_on_what_each_relation_sends():
    x, edge_index = shop((5, 5))
    model = to_hetero_with_bases(Net(GKATConv, 5), METADATA, num_bases=2)
    model(x, edge_index)["user"].square().sum().backward()
    assert (model.first.convs[0].edge_type_weight.grad[0] != 0).tolist() == [1, 1, 1, 0]


def test_a_layer_that_is_older_than_pygs_import_is_found_too():
    code = """if True:
        import sys, torch, gkat
        conv = gkat.nn.GKATConv(4, 4)
        assert "torch_geometric" not in sys.modules
        from torch_geometric.explain.algorithm.utils import set_masks
        set_masks(conv, torch.ones(1), torch.tensor([[0], [1]]))
        assert conv.explain
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_values_of_an_adjacency_are_edge_weights():
    conv, x, edge_index = GKATConv(5, 4, kernel=Adjacency()), torch.randn(8, 5), edges(8, 8, 20)
    weight = torch.rand(edge_index.shape[1], requires_grad=True)
    for layout in LAYOUTS:
        out = conv(x, adj_t(edge_index, weight, 8, 8, layout))
        assert_matches(out, conv(x, edge_index, edge_weight=weight), [weight], 1e-5)


def test_too_many_weights_are_refused_before_they_are_listed():
    leaves = torch.arange(1, 12000)
    with pytest.raises(ValueError, match="a few nodes at a time"):
        GKATConv(1, 1)(torch.randn(12000, 1), torch.stack([leaves * 0, leaves]), None, True)


def test_weights_that_are_listed_in_blocks_are_the_same(monkeypatch):
    conv, x, edge_index = GKATConv(5, 4, 2), torch.randn(8, 5).requires_grad_(), edges(8, 8, 20)
    wanted = conv(x, edge_index, None, True)[1][1]
    monkeypatch.setattr("gkat.functional._BLOCK", 500)
    assert_matches(conv(x, edge_index, None, True)[1][1], wanted, [x], 1e-5)
