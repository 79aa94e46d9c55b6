"""No CPU tensor and no float64 mixes in on another device, and the results are the CPU's.

The mock device needs a process of its own, so test_device.py starts pytest on this file.
"""

import copy
import os

import pytest
import torch
from polars.selectors import float as floats
from polars.testing import assert_frame_equal

import gkat
from gkat import kernels, nn
from gkat.functional import attention_weights
from gkat.kernels.catalogue import KERNELS as CATALOGUE
from gkat.ops.sparse import Pattern
from gkat.training.device import device_of
from gkat.training.trainer import Trainer
from tests import builders, typed_graphs
from tests.mock_device import faults, rules
from tests.pairs import graphs as pairs
from tests.reference import error, qkv, random_graph, with_gradients
from tests.temporal import shop
from tests.test_contract import FEATURES, HEADS, KERNELS, Case, batch_of

pytest_plugins = ["tests.mock_device"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CASES = KERNELS | {"temporal walk": Case(lambda: kernels.TemporalWalk(HEADS, relations=2))}


@pytest.fixture(autouse=True)
def without_float64(monkeypatch):
    monkeypatch.setattr(rules, "float64", False)
    monkeypatch.setattr("gkat.masks.toeplitz._WITHOUT_FLOAT64", ("mock",))


def graph_on(place, name):
    graph, more = batch_of(CASES[name]), {}
    if name == "temporal walk":
        each = torch.arange(graph.num_edges, device=place)
        more = {"edge_time": each % 5, "edge_type": each % 2}
    parts = (own.to(place) for own in (graph.edge_index, graph.edge_weight, graph.batch))
    return gkat.Graph(next(parts), graph.num_nodes, *parts, **more)


def assert_alike(results, mock, tolerance=1e-4):
    """`results(place)` gives tensors, and they must lie there."""
    found = []
    for place in (torch.device("cpu"), mock):
        torch.manual_seed(0)
        found.append(results(place))
        assert {x.device for x in found[-1]} == {place}
    errors = [error(one.cpu(), other, 1) for other, one in zip(*found, strict=True)]
    assert all(size < tolerance for size in errors), errors


def leaves(place, *tensors):
    return [x.detach().to(place).requires_grad_() for x in tensors]


def test_every_kernel_has_a_case():
    made = [case.make() for case in CASES.values()]
    public = [getattr(kernels, name) for name in kernels.__all__]
    kinds = [own for own in public if isinstance(own, type) and issubclass(own, kernels.Kernel)]
    assert len(kinds) >= len(CATALOGUE)
    assert [kind for kind in kinds if not any(isinstance(own, kind) for own in made)] == []


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("own")])
def test_a_kernel(mock, name):
    def results(place):
        kernel, (q, k, v) = CASES[name].make().to(place), leaves(place, *qkv(27))
        mask, nodes = kernel(graph_on(place, name)), [26, 3, 17]
        outs = [mask.matmul(v), gkat.attention(q[nodes], k, v, mask.rows(nodes))]
        for phi in (None, FEATURES["favor"]().to(place)):
            outs.append(gkat.attention(q, k, v, mask, phi))
        found = with_gradients(torch.cat(outs), [q, k, v, *kernel.parameters()])
        return [*found, mask.to_dense(), attention_weights(q, k, mask, nodes, phi)[1]]

    assert_alike(results, mock)


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("own")])
def test_what_a_kernel_has_prepared_moves_with_the_graph(mock, name):
    kernel, graph, v = CASES[name].make(), graph_on("cpu", name), qkv(27)[2]
    assert_alike(lambda place: [kernel.to(place)(graph.to(place)).matmul(v.to(place))], mock)


@pytest.mark.parametrize("name", ["diffusion", "tree"])
def test_rows_that_underflow_are_computed_again(mock, name, monkeypatch):
    monkeypatch.setattr(rules, "float64", True)  # That pass knows MPS by its name.

    def results(place):
        inputs, phi = leaves(place, *qkv(27, scale=30)), FEATURES["favor"]().to(place)
        mask = CASES[name].make().to(place)(graph_on(place, name))
        return with_gradients(gkat.attention(*inputs, mask, phi), inputs)

    assert_alike(results, mock, 2e-3)


def label_attention(layer, x, graph, attr):
    y = torch.arange(30.0, device=x.device) % 4
    return layer(x, graph, y.where(y < 3, torch.nan)[:, None])


def call(module, x, graph, attr):
    return module(x, graph, attr)


def bare(layer, x, graph, attr):
    return layer(x, graph.edge_index, attr, graph.edge_weight, graph.batch)


def without_edge_features(module, x, graph, attr):
    return module(x, graph)


SMALL = {"channels": 8, "heads": 2}
MODULES = {
    "conv": (lambda: nn.GKATConv(6, 4, 2, edge_dim=3), bare),
    "exact conv": (lambda: nn.GKATConv(6, 4, 2, kernel=kernels.Adjacency(), edge_dim=3), bare),
    "relu conv": (lambda: nn.GKATConv(6, 4, features=gkat.features.Relu(4)), without_edge_features),
    "multi-scale conv": (
        lambda: nn.GKATConv(6, 4, 2, kernel=kernels.MultiScale(2, smallest=3), concat=False),
        without_edge_features,
    ),
    "label attention": (lambda: nn.LabelAttention(6, 3, dropout=0.0), label_attention),
    "pair attention": (
        lambda: nn.PairAttention(6, 4, 2),
        lambda layer, x, graph, _: layer(x, graph, graph.edge_index[:, :9].flip(0)),
    ),
    "gkat": (
        lambda: nn.GKAT(
            6, 3, edge_dim=3, structure=4, directed=True, smoothing=2, multi_scale=1, **SMALL
        ),
        call,
    ),
    "gkat on graphs": (
        lambda: nn.GKAT(6, 3, edge_dim=3, graph_level=True, norm=True, numeric=[0, 2], **SMALL),
        call,
    ),
    "paper": (lambda: nn.PaperGKAT(6, 3, graph_level=True, **SMALL), without_edge_features),
    "graphormer": (lambda: nn.Graphormer(6, 3, layers=1, edge_dim=3, **SMALL), call),
}


def run_module(name, place, change=lambda module: None):
    make, apply = MODULES[name]
    module, graph = make().to(place), random_graph(30, 90).to(place)
    change(module)
    x, attr = leaves(place, torch.randn(30, 6), torch.randn(90, 3))
    found = with_gradients(apply(module, x, graph, attr), [x, attr, *module.parameters()])
    with torch.no_grad():
        return [*found, apply(copy.deepcopy(module).eval(), x, graph, attr)]


def test_every_layer_and_network_has_a_case():
    assert {type(make()).__name__ for make, _ in MODULES.values()} == set(nn.__all__)


@pytest.mark.parametrize("name", MODULES)
def test_a_layer_or_network(mock, name):
    assert_alike(lambda place: run_module(name, place), mock)


def nodes(**settings):
    return builders.one_graph, {"settings": SMALL | {"layers": 2, "attention": 1} | settings}


def graphs(model):
    return lambda: builders.many_graphs(12), {"model": model, "settings": SMALL | {"layers": 1}}


PLAIN = {"settings": SMALL}
RUNS = {
    "whole graph": nodes(label_inputs=True, smoothing=2, multi_scale=1),
    "mini-batches": nodes(batch_nodes=32, fanout=3, label_attention=True, multi_scale=1),
    "graphs": graphs("gkat"),
    "paper": graphs("paper"),
    "graphormer": graphs("graphormer"),
    "types": (typed_graphs.shop, PLAIN),
    "edges": (lambda: gkat.read(edges=pairs.payments(150, 30), target="fraud"), PLAIN),
    "links": (lambda: gkat.read(edges=pairs.communities(40, 4), task="links"), PLAIN),
    "examples in time": (
        lambda: shop.read(shop.tables(users=15, orders=150, examples=100), target="big"),
        PLAIN,
    ),
    "links in time": (
        lambda: gkat.read(edges=shop.messages(0, 15, 150), task="links", split_by="time"),
        PLAIN,
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_trains_there_and_predicts_as_on_the_cpu(mock, name, monkeypatch, tmp_path):
    if name.startswith("links") and not os.environ.get("GKAT_SLOW"):
        pytest.skip("needs GKAT_SLOW=1, and has the network of edges or of examples")
    make, options = RUNS[name]
    data, places, update = make(), set(), Trainer.update

    def watched(trainer, step):
        places.add(device_of(trainer.network))
        return update(trainer, step)

    monkeypatch.setattr(Trainer, "update", watched)
    given = {"model": "gkat", "epochs": 1, "progress": False} | options
    given["settings"] = given["settings"] | {"passes": 2}
    model = gkat.fit(data, device=mock, out=tmp_path, **given)
    assert places == {mock}
    asked = {"top": 2} if name.startswith("links") else {}
    there, here = (own.predict(data, **asked) for own in (model, gkat.load(tmp_path, "cpu")))
    assert_frame_equal(*(own.select(floats()) for own in (there, here)), abs_tol=1e-4)
    assert there.select(floats()).width


@pytest.mark.parametrize(
    ("planted", "found"),
    [
        (lambda out: out + torch.zeros(out.shape), "add.Tensor got a CPU tensor"),
        (lambda out: out.index_select(0, torch.arange(len(out))), "index_select"),
        (lambda out: out * float(out.detach().numpy().max()), "numpy"),
        (lambda out: out.register_hook(lambda grad: grad * torch.ones(1)) and None, "mul.Tensor"),
        (lambda out: out.double().float(), "float64"),
    ],
    ids=["sum", "index", "numpy", "backward", "float64"],
)
def test_a_planted_mix_is_found(mock, planted, found):
    def plant(layer):
        hook = layer.lin_value.register_forward_hook(
            lambda _, x, out: (hook.remove(), planted(out))[1]
        )

    run_module("conv", mock, plant)
    assert found in faults[0]
    faults.clear()


def test_a_mix_that_is_planted_in_a_fused_op_is_found(mock, monkeypatch):
    mask = kernels.Adjacency()(random_graph(9, 20).to(mock))
    monkeypatch.setattr(Pattern, "row", lambda self, row=Pattern.row: row(self).cpu())
    gkat.attention(*leaves(mock, *qkv(9)), mask)
    assert any("ops/softmax/reference.py" in fault for fault in faults)
    faults.clear()
