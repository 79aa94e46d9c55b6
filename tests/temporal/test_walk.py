"""The kernel in time and its compiled loops, against the formula written out."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.kernels import TemporalWalk
from gkat.ops.temporal import EventLists, cpu, reference
from tests.reference import assert_matches, formula, qkv, random_graph

HEADS = 3


def timed_graph(nodes, edges, seed, relations=2, dtype=torch.float64):
    """Few distinct times, so that many are tied."""
    plain, rng = random_graph(nodes, edges, seed, dtype), np.random.default_rng(seed)
    return gkat.Graph(
        plain.edge_index,
        nodes,
        plain.edge_weight,
        edge_time=torch.tensor(rng.integers(9, size=edges)),
        node_time=torch.tensor(rng.integers(3, 11, nodes)),
        edge_type=torch.tensor(rng.integers(relations, size=edges)),
    )


def drawn_kernel(steps, recent, dtype=torch.float64):
    torch.manual_seed(0)
    kernel = TemporalWalk(HEADS, steps, recent=recent, scale=2.0, relations=2).to(dtype)
    with torch.no_grad():
        for parameter in kernel.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return kernel


def dense(kernel, graph):
    """Every walk, one at a time."""
    (source, target), time = graph.edge_index.tolist(), graph.edge_time.tolist()
    tau, weights = kernel.time_constants().double(), kernel.log_weight.double().exp()
    out = torch.eye(graph.num_nodes, dtype=torch.float64).repeat(HEADS, 1, 1)

    def walk(start, node, until, step, carried):
        for relation in range(kernel.relations if step < kernel.steps else 0):
            own = (e for e, kind in enumerate(graph.edge_type) if kind == relation)
            own = [e for e in own if target[e] == node and time[e] < until]
            taken = sorted(own, key=time.__getitem__)[-kernel.recent :]
            for e in taken:
                further = carried * weights[step, relation] * graph.edge_weight[e] / len(taken)
                fading = ((time[e] - graph.node_time[start]) / tau).exp()
                out[:, start, source[e]] += further * fading
                walk(start, source[e], time[e], step + 1, further)

    for node in range(graph.num_nodes):
        walk(node, node, graph.node_time[node], 0, 1.0)
    return out


@pytest.mark.parametrize("way", ["compiled", "reference"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-9)])
@pytest.mark.parametrize(("steps", "recent"), [(1, 8), (3, 2)])
def test_values_and_gradients_follow_the_formula(way, dtype, tolerance, steps, recent, monkeypatch):
    monkeypatch.setenv("GKAT_PLAIN", "1" if way == "reference" else "")
    graph, kernel = timed_graph(11, 60, 0, dtype=dtype), drawn_kernel(steps, recent, dtype)
    inputs = qkv(11, dtype=dtype)
    out, wanted = gkat.attention(*inputs, kernel(graph)), formula(*inputs, dense(kernel, graph))
    assert_matches(out, wanted, [*inputs, *kernel.parameters()], tolerance)


@given(st.integers(1, 9), st.integers(0, 30), st.integers(0, 99))
def test_the_mask_is_the_sum_over_walks(nodes, edges, seed):
    graph, kernel = timed_graph(nodes, edges, seed), drawn_kernel(2, 3)
    torch.testing.assert_close(kernel(graph).to_dense(), dense(kernel, graph))


def test_a_layer_reads_nothing_from_a_nodes_own_time_on():
    torch.manual_seed(0)
    graph, x = timed_graph(12, 80, 1, dtype=torch.float32), torch.randn(12, 6)
    kernel, node = drawn_kernel(2, 4, torch.float32), int(graph.node_time.argsort()[5])
    kept = graph.edge_time < graph.node_time[node]
    times = {"edge_time": graph.edge_time[kept], "node_time": graph.node_time}
    edges = graph.edge_index[:, kept], 12, graph.edge_weight[kept]
    earlier = gkat.Graph(*edges, edge_type=graph.edge_type[kept], **times)
    layer = gkat.nn.GKATConv(6, 4, heads=HEADS, kernel=kernel).eval()
    whole, cut = layer(x, graph), layer(x, earlier)
    torch.testing.assert_close(whole[node], cut[node])
    assert not torch.allclose(whole, cut)


def test_a_head_learns_its_decay():
    graph, (q, k, v) = timed_graph(40, 400, 2), qkv(40, dtype=torch.float64)
    teacher, pupil = (TemporalWalk(1, 1, scale=tau, relations=2).double() for tau in (0.7, 5.0))
    wanted = gkat.attention(q, k, v, teacher(graph)).detach()
    optimiser = torch.optim.Adam([pupil.raw_tau], 0.01)
    for _ in range(120):
        optimiser.zero_grad()
        (gkat.attention(q, k, v, pupil(graph)) - wanted).square().mean().backward()
        optimiser.step()
    assert pupil.time_constants().item() == pytest.approx(0.7, rel=0.05)


def test_a_graph_that_does_not_suit_is_refused():
    with pytest.raises(ValueError, match="needs times"):
        TemporalWalk()(random_graph(3, 4))
    with pytest.raises(ValueError, match="edge_type holds 1"):
        TemporalWalk()(timed_graph(3, 9, 0))
    with pytest.raises(gkat.InputError, match="Lower steps or recent"):
        TemporalWalk(steps=9, relations=2)(timed_graph(5, 200, 0))
    with pytest.raises(ValueError, match=r"edge_time\[0\] is NaN"):
        gkat.Graph(torch.zeros(2, 1, dtype=torch.long), 1, edge_time=torch.tensor([np.nan]))


@given(st.integers(1, 6), st.integers(0, 60), st.integers(0, 99))
def test_the_loops_match_their_reference(nodes, events, seed):
    rng = np.random.default_rng(seed)
    owner, time = rng.integers(-1, nodes, events), rng.integers(9, size=events).astype(float)
    time[rng.random(events) < 0.1] = -np.inf
    lists = EventLists.of(owner, time, time.argsort(kind="stable"), nodes)
    asked, until = rng.integers(-1, nodes, 20), rng.integers(11, size=20).astype(float)
    ends, counts = cpu.before(lists.ptr, lists.time, asked, until)
    each = zip(asked, until, strict=True)
    assert counts.tolist() == [((owner == n) & (time < t)).sum() * (n >= 0) for n, t in each]

    x = np.where(rng.random((events, 3)) < 0.3, np.nan, rng.normal(size=(events, 3))).astype("f4")
    windows = rng.integers(0, counts[:, None] + 1, (20, 3))
    calls = {
        "before": (lists.ptr, lists.time, asked, until),
        "latest": (ends, counts),
        "distinct": (rng.integers(-1, 5, len(lists.event), np.int32), ends, counts, 3),
        "statistics": (x, lists.event, ends, windows, 2),
    }
    for name, arguments in calls.items():
        fast, plain = (getattr(way, name)(*arguments) for way in (cpu, reference))
        np.testing.assert_allclose(fast, plain, atol=1e-6)


def test_a_score_that_outweighs_any_age_has_a_finite_gradient():
    ages = torch.arange(60.0, 110.0)
    edge_index = torch.stack([torch.full((50,), 50), torch.arange(50)])
    graph = gkat.Graph(edge_index, 51, edge_time=-ages, node_time=torch.zeros(51))
    kernel, k = TemporalWalk(steps=1), torch.zeros(51, 1, 1)
    k[50] = 100
    gkat.attention(torch.ones_like(k), k, k, kernel(graph)).sum().backward()
    assert kernel.raw_tau.grad.isfinite().all()
