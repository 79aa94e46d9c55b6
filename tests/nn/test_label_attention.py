import pytest
import torch
from torch.nn import functional as F

import gkat
from gkat.kernels.label_walk import PACE
from gkat.nn import GKAT, LabelAttention
from gkat.nn.label_attention import KEY_WIDTH, VALUE_WIDTH
from tests.reference import assert_matches, error, joined, random_graph, undirected

N, C, WIDTHS = 40, 6, [3, 1]


def shaken(module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return module


@pytest.fixture
def layer():
    torch.manual_seed(0)
    return shaken(LabelAttention(C, WIDTHS, heads=3, neighbours=8)).eval()


@pytest.fixture
def y():
    torch.manual_seed(1)
    labels = torch.stack([torch.randint(3, (N,)), torch.randn(N)], 1)
    return labels.where(torch.rand(N, 2) < 0.6, torch.nan)


def formula(layer, x, graph, y, g):
    """The docstring's, with dense matrices. Gives the result, and the [H, N, N + 1] weights."""
    known, heads = ~y.isnan(), layer.heads
    classes = F.one_hot(y[:, 0].nan_to_num().long(), 3) * known[:, :1]
    labels = torch.cat([classes, known[:, 1:], y[:, 1:].nan_to_num()], 1).double()
    pattern, shares = layer.kernel.among(graph, labels)
    t = torch.zeros(N, N + 1, heads, dtype=torch.float64)
    t = t.index_put((pattern.row(), pattern.col), layer.kernel.weigh(shares).double())
    k = layer.lin_key(x).view(N, heads, KEY_WIDTH) * (PACE * layer.log_sharpness).exp()[:, None]
    alike = ((k[:, None] - k).square().sum(3) / -2).exp()
    w = t * F.pad(alike, (0, 0, 0, 1), value=1.0)
    w = (w / w.sum(1, keepdim=True)).permute(2, 0, 1)

    errors = torch.cat([classes - g[:, :3].softmax(1), y[:, 1:].nan_to_num() - g[:, 3:]], 1)
    errors = w[:, :, :N] @ (errors * known[:, [0, 0, 0, 1]])
    state, shown = (
        own.view(N, heads, VALUE_WIDTH).transpose(0, 1)
        for own in (layer.lin_value(x), layer.lin_label(labels))
    )
    differences = (w[:, :, :N, None] * ((state + shown)[:, None] - state[:, :, None])).sum(2)
    attended = torch.cat([differences, w[:, :, :N].sum(2, keepdim=True), errors], 2)
    hidden = F.relu(layer.lin_own(x) + layer.lin_attended(attended.transpose(0, 1).flatten(1)))
    correction = (layer.mix[:, None, None] * errors).sum(0) * torch.tensor([4, 4, 4, 1])
    return g + correction + layer.lin_out(hidden), w


@pytest.mark.parametrize("seed", range(3))
def test_values_and_gradients_follow_the_formula(layer, y, seed):
    graph, layer, y = random_graph(N, 90, seed), layer.double(), y.double()
    x, g = (torch.randn(N, width, dtype=torch.float64, requires_grad=True) for width in (C, 4))
    wanted, _ = formula(layer, x, graph, y, g)
    assert_matches(layer(x, graph, y, g), wanted, [x, g, *layer.parameters()], 1e-9)
    assert error(layer.float()(x.float(), graph, y.float(), g.float()), wanted) < 1e-5


def test_the_weights_are_those_of_the_formula_and_fall_on_other_labelled_nodes(layer, y):
    graph, layer, x = random_graph(N, 90), layer.double(), torch.randn(N, C).double()
    _, wanted = formula(layer, x, graph, y.double(), torch.zeros(N, 4))
    assert not wanted[:, :, :N][:, :, y.isnan().all(1)].any()
    assert not wanted.diagonal(dim1=1, dim2=2).any()
    (source, target), weights = layer.attention_weights(x, graph, y)
    found = torch.zeros(N, N, 3, dtype=torch.float64).index_put((target, source), weights)
    assert error(found.permute(2, 0, 1), wanted[:, :, :N] + wanted[:, :, N].diag_embed()) < 1e-9


@pytest.mark.parametrize("training", [False, True])
def test_a_node_s_own_label_never_changes_what_it_gets(layer, y, training):
    graph, x = undirected(torch.randint(N, (80, 2)), N), torch.randn(N, C)
    network = shaken(GKAT(C, 4, channels=C, heads=2, label_attention=layer)).train(training)

    layer(x, graph, y)  # It fits the keys' scale.

    def outputs(labels):
        torch.manual_seed(0)
        return torch.cat(
            [layer(x, graph, labels), network(x, graph, None, layer.encoded(labels))], 1
        )

    before, moved = outputs(y), 0
    for node in (~y.isnan().all(1)).nonzero()[:, 0]:
        changed = y.clone()
        changed[node] = torch.stack([(y[node, 0] + 1) % 3, y[node, 1] + 1000])
        after = outputs(changed)
        assert torch.equal(after[node], before[node])
        moved += not torch.equal(after, before)
    assert moved > N // 2


@pytest.mark.parametrize("size", [0, 1, 100])
def test_at_first_it_is_a_weighted_mean_of_the_labels_nearby(size):
    torch.manual_seed(0)
    path = undirected([(i, i + 1) for i in range(199)], 200)
    truth = (torch.arange(200) / 20).sin()
    y = truth.where(torch.arange(200) % 2 == 0, torch.nan)
    found = LabelAttention(16, 1, dropout=0)(size * torch.randn(200, 16), path.edge_index, y)
    assert (found[:, 0] - truth).square().mean().sqrt() < 0.12


def test_half_precision_keeps_its_dtype_and_tells_many_classes_apart():
    layer, y = LabelAttention(C, 300).bfloat16(), 299 - torch.arange(N)
    assert torch.equal(layer.encoded(y), F.one_hot(y, 300).bfloat16())
    assert layer(torch.randn(N, C).bfloat16(), random_graph(N, 90), y).dtype == torch.bfloat16


def test_it_learns_which_neighbours_are_alike():
    """Two kinds of node share a ring, and their labels are opposites that vary along it."""
    torch.manual_seed(0)
    ring = undirected([(i, (i + step) % 600) for i in range(600) for step in (1, 2, 3)], 600)
    kind = torch.randint(2, (600,))
    truth, held = (torch.arange(600) // 50 + kind) % 2, torch.rand(600) < 0.3
    x, y, layer = F.one_hot(kind).float(), truth.where(~held, -1), LabelAttention(2, 2)
    optimizer = torch.optim.Adam(layer.parameters(), 0.05)
    for _ in range(40):
        optimizer.zero_grad()
        F.cross_entropy(layer(x, ring, y), y, ignore_index=-1).backward()
        optimizer.step()
    assert (layer.eval()(x, ring, y).argmax(1) == truth)[held].float().mean() > 0.85


def test_a_graph_is_unmoved_by_its_batch(layer, y):
    graph, x = random_graph(N, 90), torch.randn(2 * N, C)
    both = layer(x, joined(random_graph(N, 70, 1), graph), torch.cat([y.flip(0), y]))
    torch.testing.assert_close(both[N:], layer(x[N:], graph, y))


@pytest.mark.parametrize("nodes", [0, 1, 5])
def test_with_no_label_it_keeps_the_prediction(nodes):
    g, y = torch.randn(nodes, 3), torch.full((nodes,), -1)
    found = LabelAttention(C, 3)(torch.randn(nodes, C), random_graph(nodes, 2 * nodes), y, g)
    assert torch.equal(found, g)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (torch.zeros(N), r"shape \[40, 2\], not \[40\]"),
        (torch.full((N, 2), 3), "y holds 3, which is not a class from 0 to 2"),
        (torch.tensor([[0, torch.inf]] * N), "y holds inf, which is not finite"),
    ],
)
def test_bad_labels_are_named(layer, y, message):
    with pytest.raises(ValueError, match=message):
        layer(torch.randn(N, C), random_graph(N, 90), y)


def test_it_is_no_part_of_a_model_that_would_spread_its_output(layer):
    with pytest.raises(ValueError, match="label_attention excludes"):
        gkat.nn.GKAT(C, 4, channels=C, heads=2, label_attention=layer, smoothing=2)
    with pytest.raises(ValueError, match="must take 64 channels and give 4"):
        gkat.nn.GKAT(C, 4, label_attention=layer)
