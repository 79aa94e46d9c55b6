"""The layer under `torch.compile`, `torch.export` and ONNX, beyond the uses that it shares."""

import copy

import pytest
import torch

import gkat
from gkat import kernels
from gkat.features import Favor, Relu, log_features
from gkat.nn import GKATConv
from gkat.ops import portable
from tests.nn.tracing import assert_same
from tests.reference import error, formula, qkv, random_graph


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


class Prepared(torch.nn.Module):
    def __init__(self, conv, edges):
        super().__init__()
        self.conv, self.edges = conv, edges

    def forward(self, x, edge_attr):
        return self.conv(x, self.edges, edge_attr)


def bipartite(sources, targets, edges):
    x = torch.randn(sources, 5, requires_grad=True), torch.randn(targets, 3)
    edge_index = torch.stack([torch.randint(size, (edges,)) for size in (sources, targets)])
    return x, edge_index, None, torch.rand(edges)


def test_one_compilation_serves_every_prepared_graph():
    conv = GKATConv(5, 4, 2)
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, nodes in (("default", 11), ("fail_on_recompile", 17)):
        x, graph = torch.randn(nodes, 5, requires_grad=True), random_graph(nodes, 3 * nodes)
        wanted = conv(x, graph)
        with torch.compiler.set_stance(stance):
            assert_same(compiled(x, graph), wanted, [x])


def test_a_lazy_layer_compiles_on_a_sparse_adjacency():
    conv, x, adj_t = GKATConv(-1, 4), torch.randn(9, 5), (torch.rand(9, 9) - 0.7).relu().to_sparse()
    out = torch.compile(conv, dynamic=True, backend="eager")(x, adj_t)
    assert error(out, conv(x, adj_t)) < 1e-6


@pytest.mark.parametrize("kernel", [lambda: kernels.LearnedWalk(2), kernels.Adjacency])
def test_an_exported_layer_takes_another_bipartite_graph(kernel):
    conv, size = GKATConv((5, 3), 4, 2, kernel=kernel()).eval(), torch.export.Dim.DYNAMIC
    sizes = ({0: size}, {0: size}), {1: size}, None, {0: size}
    program = torch.export.export(conv, bipartite(9, 7, 20), dynamic_shapes=sizes).module()
    x, edge_index, *rest = bipartite(13, 21, 50)
    assert_same(program(x, edge_index, *rest), conv(x, edge_index, *rest), [x[0]])
    with pytest.raises(ValueError, match="the sources, holds the index 20"):
        program(x, edge_index.flip(0), *rest)


def test_a_program_walks_again_only_if_its_edges_or_its_seed_change(monkeypatch):
    conv, x, walked = GKATConv(5, 4).eval(), torch.randn(30, 5), []
    one, other = (random_graph(30, 300, seed).edge_index for seed in (0, 1))
    program = torch.export.export(copy.deepcopy(conv), (x, one)).module()
    walk = kernels.random_walk.walk
    monkeypatch.setattr(kernels.random_walk, "walk", lambda *a: walked.append(1) or walk(*a))
    for edge_index in (one, other, one, one.clone(), other):
        program(x, edge_index)
    assert len(walked) == 2
    one[0] = one[0].flip(0)
    assert error(program(x, one), conv(x, one)) < 1e-6
    conv.kernel.seed += 1
    program.load_state_dict(conv.state_dict())
    assert error(program(x, one), conv(x, one)) < 1e-6


def test_a_kernel_that_cannot_be_exported_says_so():
    inputs = torch.randn(9, 5), random_graph(9, 20).edge_index
    with pytest.raises(NotImplementedError, match="prepared mask"):
        torch.export.export(GKATConv(5, 4, kernel=kernels.Diffusion()), inputs)


@pytest.mark.parametrize("phi", [Favor(5, seed=0), Relu(5, 2, seed=0)], ids=["favor", "relu"])
def test_the_portable_ops_follow_the_formula(phi):
    graph = random_graph(12, 20, dtype=torch.float64)
    q, k, v = qkv(12, dtype=torch.float64, scale=8)
    walks, signed = kernels.RandomWalk(anchors=2, seed=0)(graph), kernels.Laplacian()(graph)
    a, b, matrix = *log_features(phi, q, k), signed.stored()[0]
    for (out, empty), mask, features in (
        (portable.factored_attention(a, b, v, *walks.sides(q.dtype)), walks, phi),
        (portable.sparse_attention(a, b, v, matrix, exact=False), signed, phi),
        (portable.sparse_attention(q, k, v, matrix, exact=True), signed, None),
    ):
        wanted = formula(q, k, v, mask.to_dense(), features)
        assert error(torch.where(empty[..., None], v, out), wanted) < 1e-10


def test_onnx_runs_a_prepared_mask():
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    conv, graph = GKATConv(5, 4, 2, edge_dim=3), random_graph(20, 30)
    model, inputs = (
        Prepared(conv, conv.kernel(graph)).eval(),
        (torch.randn(20, 5), torch.randn(30, 3)),
    )
    program = torch.onnx.export(model, inputs, dynamo=True, verbose=False)
    session = runtime.InferenceSession(
        program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    x, edge_attr = (3 * torch.randn_like(own) for own in inputs)
    (found,) = session.run(None, {"x": x.numpy(), "edge_attr": edge_attr.numpy()})
    assert error(torch.from_numpy(found), model(x, edge_attr)) < 1e-5


@pytest.mark.parametrize("prepare", [lambda graph: graph.edge_index, kernels.Diffusion()])
def test_what_onnx_cannot_take_is_named(prepare, monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)
    model = Prepared(GKATConv(5, 4), prepare(gkat.Graph(torch.tensor([[0], [1]]), 9)))
    with pytest.raises(NotImplementedError, match="ONNX"):
        torch.export.export(model, (torch.randn(9, 5), None))
